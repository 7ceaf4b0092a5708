package dev.tagma.internal.replica.env;

import dev.tagma.internal.disk.Disk;
import dev.tagma.internal.log.Log;
import dev.tagma.internal.store.DamagedCopy;
import dev.tagma.internal.store.OrderedStore;
import java.util.Optional;

/**
 * Where a replica keeps its log and its state.
 *
 * @param disk holds the log
 * @param damagedCopy the store that was last set aside as damaged, if any. A state transfer copies
 *     its undamaged parts
 */
public record ReplicaStorage(
    Disk disk,
    Log.Settings log,
    OrderedStore store,
    Optional<DamagedCopy> damagedCopy,
    ScrubSettings scrub) {}
