/* The rolling snapshot of --on-fault. Each watched launch stores its inputs as a capture would, so
 * only changed chunks move. Chunk files cannot be rewritten, so once they hold mostly what is past,
 * they are all removed, and the snapshot fills again. One capture at a time. */
#ifndef KT_SNAPSHOT_H
#define KT_SNAPSHOT_H

/* Before each watched launch. */
void kt_snapshot_roll(void);

#endif
