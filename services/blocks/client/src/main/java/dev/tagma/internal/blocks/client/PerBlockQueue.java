package dev.tagma.internal.blocks.client;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.blocks.BlockId;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;

/**
 * The queue of one client's reads and writes of parts of blocks. Only one operation runs on a block
 * at a time, so the client's partial writes cannot undo each other. All accesses that are waiting
 * for a block are served together, by at most one read and one write.
 */
final class PerBlockQueue {
  private static final int MAX_RUNNING = 128;
  private static final int MAX_RUNNING_BYTES = 8 << 20;

  /**
   * The most bytes of writes that may be in their prepare round at once. On a slow link, commits
   * queue behind fragments. If all writes sent their fragments together they would also finish
   * together, and the link would be idle while the next writes were encoded.
   */
  private static final int MAX_SENDING_BYTES = 3 << 20;

  /**
   * A read or a write of the bytes of a block from index {@code from} up to, but not including,
   * {@code to}.
   *
   * @param action is given the whole block. If {@code writes} is true, it must set every byte of
   *     the range
   */
  record Access(
      int from,
      int to,
      boolean writes,
      Consumer<byte[]> action,
      Runnable done,
      Consumer<BlockFailure> failed) {}

  /** The accesses that wait for one block, and the time at which the first of them arrived. */
  private record WaitingAccesses(long since, List<Access> accesses) {}

  private final BlockClientCore core;
  private final int maxRunning;
  private final Set<BlockId> running = new HashSet<>();
  /** The blocks whose writes are in their prepare round. */
  private final Set<BlockId> sending = new HashSet<>();
  /** The waiting accesses by block, with the block that has waited longest first. */
  private final Map<BlockId, WaitingAccesses> waiting = new LinkedHashMap<>();

  PerBlockQueue(BlockClientCore core) {
    this.core = core;
    maxRunning = Math.min(MAX_RUNNING, MAX_RUNNING_BYTES / core.codeParams.blockBytes());
  }

  void add(BlockId block, Access access) {
    waiting
        .computeIfAbsent(
            block, unused -> new WaitingAccesses(core.clock.elapsedMillis(), new ArrayList<>()))
        .accesses()
        .add(access);
    if (!running.contains(block) && hasRoom()) {
      start(block);
    }
  }

  private void start(BlockId block) {
    List<Access> batch = requireNonNull(waiting.remove(block)).accesses();
    running.add(block);
    if (needsOldBytes(batch)) {
      new ReadOperation(core, block, Set.of())
          .run(
              result -> apply(block, batch, result.chosen().block(core.codeParams)),
              why -> fail(block, batch, why));
    } else {
      apply(block, batch, new byte[core.codeParams.blockBytes()]);
    }
  }

  /**
   * Returns whether the block must be read first: either a read needs bytes that the writes before
   * it do not supply, or the writes may not cover the whole block.
   */
  private boolean needsOldBytes(List<Access> batch) {
    int covered = 0;
    for (Access access : batch) {
      if (!access.writes() && access.to() > covered) {
        return true;
      }
      covered = access.from() <= covered ? Math.max(covered, access.to()) : covered;
    }
    return covered < core.codeParams.blockBytes();
  }

  private void apply(BlockId block, List<Access> batch, byte[] bytes) {
    batch.forEach(access -> access.action().accept(bytes));
    if (batch.stream().anyMatch(Access::writes)) {
      sending.add(block);
      Runnable onPrepared = () -> {
        sending.remove(block);
        startWaiting();
      };
      new WriteOperation(core, block, bytes, onPrepared)
          .run(timestamp -> succeed(block, batch), why -> fail(block, batch, why));
    } else {
      succeed(block, batch);
    }
  }

  private void succeed(BlockId block, List<Access> batch) {
    release(block);
    batch.forEach(access -> access.done().run());
  }

  /**
   * Fails a batch, and also the waiting accesses of every block whose first waiting access is a
   * whole timeout old. Otherwise each queued block would wait out a timeout of its own during an
   * outage, and a long queue would take almost for ever to fail.
   */
  private void fail(BlockId block, List<Access> batch, BlockFailure why) {
    long overdue =
        core.isClosed() ? Long.MAX_VALUE : core.clock.elapsedMillis() - core.timeoutMillis;
    List<Access> failed = new ArrayList<>(batch);
    for (Iterator<WaitingAccesses> iterator = waiting.values().iterator(); iterator.hasNext(); ) {
      WaitingAccesses oldest = iterator.next();
      if (oldest.since() > overdue) {
        break;
      }
      failed.addAll(oldest.accesses());
      iterator.remove();
    }
    release(block);
    failed.forEach(access -> access.failed().accept(why.forBlock(block)));
  }

  private void release(BlockId block) {
    running.remove(block);
    sending.remove(block);
    startWaiting();
  }

  private void startWaiting() {
    while (hasRoom()) {
      Optional<BlockId> next =
          waiting.keySet().stream().filter(block -> !running.contains(block)).findFirst();
      if (next.isEmpty()) {
        return;
      }
      start(next.get());
    }
  }

  private boolean hasRoom() {
    return running.size() < maxRunning
        && sending.size() < MAX_SENDING_BYTES / core.codeParams.blockBytes();
  }
}
