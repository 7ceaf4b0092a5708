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
 * One client's accesses to parts of blocks. Those to one block never run side by side, so one
 * client's partial writes cannot undo each other. All that wait for a block are served by one read
 * and one write.
 */
final class Lanes {
  private static final int MAX_RUNNING = 128;
  private static final int MAX_RUNNING_BYTES = 8 << 20;

  /**
   * So many bytes of writes at a time are in their first round. On a slow link commits wait behind
   * fragments. If all writes sent theirs at once, all would end at once too, and the link would be
   * idle while the next were encoded.
   */
  private static final int MAX_SENDING_BYTES = 3 << 20;

  /**
   * A part of a block, and what to do with it.
   *
   * @param action is given the block, and if this writes, must set the whole part
   */
  record Access(
      int from,
      int to,
      boolean writes,
      Consumer<byte[]> action,
      Runnable done,
      Consumer<Failure> failed) {}

  private record Lane(long since, List<Access> accesses) {}

  private final Exchange exchange;
  private final int maxRunning;
  private final Set<BlockId> running = new HashSet<>();
  private final Set<BlockId> sending = new HashSet<>();
  private final Map<BlockId, Lane> waiting = new LinkedHashMap<>();

  Lanes(Exchange exchange) {
    this.exchange = exchange;
    maxRunning = Math.min(MAX_RUNNING, MAX_RUNNING_BYTES / exchange.shape.blockBytes());
  }

  void add(BlockId block, Access access) {
    waiting
        .computeIfAbsent(
            block, unused -> new Lane(exchange.clock.elapsedMillis(), new ArrayList<>()))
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
      new Reading(exchange, block, Set.of())
          .run(
              found -> apply(block, batch, found.chosen().block(exchange.shape)),
              why -> fail(block, batch, why));
    } else {
      apply(block, batch, new byte[exchange.shape.blockBytes()]);
    }
  }

  private boolean needsOldBytes(List<Access> batch) {
    int covered = 0;
    for (Access access : batch) {
      if (!access.writes() && access.to() > covered) {
        return true;
      }
      covered = access.from() <= covered ? Math.max(covered, access.to()) : covered;
    }
    return covered < exchange.shape.blockBytes();
  }

  private void apply(BlockId block, List<Access> batch, byte[] bytes) {
    batch.forEach(access -> access.action().accept(bytes));
    if (batch.stream().anyMatch(Access::writes)) {
      sending.add(block);
      Runnable onPrepared = () -> {
        sending.remove(block);
        startWaiting();
      };
      new Writing(exchange, block, bytes, onPrepared)
          .run(stamp -> succeed(block, batch), why -> fail(block, batch, why));
    } else {
      succeed(block, batch);
    }
  }

  private void succeed(BlockId block, List<Access> batch) {
    makeWay(block);
    batch.forEach(access -> access.done().run());
  }

  /**
   * What has waited a whole timeout behind a failure fails with it, or an outage would last for
   * ever.
   */
  private void fail(BlockId block, List<Access> batch, Failure why) {
    long overdue = exchange.isClosed()
        ? Long.MAX_VALUE
        : exchange.clock.elapsedMillis() - exchange.timeoutMillis;
    List<Access> failed = new ArrayList<>(batch);
    for (Iterator<Lane> lanes = waiting.values().iterator(); lanes.hasNext(); ) {
      Lane lane = lanes.next();
      if (lane.since() > overdue) {
        break;
      }
      failed.addAll(lane.accesses());
      lanes.remove();
    }
    makeWay(block);
    failed.forEach(access -> access.failed().accept(why.at(block)));
  }

  private void makeWay(BlockId block) {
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
        && sending.size() < MAX_SENDING_BYTES / exchange.shape.blockBytes();
  }
}
