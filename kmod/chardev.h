/* SPDX-License-Identifier: GPL-2.0 */
#ifndef PTCAP_CHARDEV_H
#define PTCAP_CHARDEV_H

int ptcap_chardev_init(void);
void ptcap_chardev_exit(void);

/* A new reference to the session that the caller has open for writing as @fd, or NULL. */
struct ptcap_session *ptcap_chardev_session(unsigned int fd);

#endif
