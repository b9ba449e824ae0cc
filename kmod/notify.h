/* SPDX-License-Identifier: GPL-2.0 */
#ifndef PTCAP_NOTIFY_H
#define PTCAP_NOTIFY_H

int ptcap_notify_init(void);
void ptcap_notify_exit(void);

#endif
