/* SPDX-License-Identifier: GPL-2.0 */
#ifndef PTCAP_NETLINK_H
#define PTCAP_NETLINK_H

int ptcap_netlink_init(void);
void ptcap_netlink_exit(void);

#endif
