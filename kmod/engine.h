/* SPDX-License-Identifier: GPL-2.0 */
#ifndef COLLCOMM_ENGINE_H
#define COLLCOMM_ENGINE_H

struct collcomm_channel;

void collcomm_engines_get(void);
void collcomm_engines_put(void);
unsigned int collcomm_engines_count(void);
void collcomm_engines_exit(void);
struct collcomm_channel *collcomm_channel_pick(int node);

#endif
