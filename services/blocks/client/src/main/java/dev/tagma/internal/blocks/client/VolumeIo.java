package dev.tagma.internal.blocks.client;

import dev.tagma.internal.blocks.BlockId;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * The layer that turns reads, writes and trims of byte ranges into accesses to single blocks. Each
 * block of a range changes atomically, but the range as a whole does not. The caller must check
 * that a range lies within its volume. Each call ends by calling either {@code then} or
 * {@code otherwise}.
 */
public final class VolumeIo {
  /**
   * The fewest whole blocks for which a trim first asks the servers which blocks were written. For
   * fewer blocks, the scan costs more than it saves.
   */
  private static final int MIN_BLOCKS_TO_SCAN = 8;

  /**
   * What a call does to its part of one block. The part has {@code length} bytes, and starts at
   * {@code at} in the block and at {@code rangeOffset} in the call's range.
   */
  private interface PartAction {
    void apply(byte[] block, int at, int rangeOffset, int length);
  }

  private static final PartAction ZERO =
      (block, at, unused, length) -> Arrays.fill(block, at, at + length, (byte) 0);

  private final BlockClientCore core;
  private final PerBlockQueue queue;
  private final int blockBytes;

  public VolumeIo(BlockClientCore core) {
    this.core = core;
    queue = new PerBlockQueue(core);
    blockBytes = core.codeParams.blockBytes();
  }

  /** Reads {@code into.length} bytes at an offset into the array. */
  public void read(
      String volume, long offset, byte[] into, Runnable then, Consumer<BlockFailure> otherwise) {
    access(
        volume,
        offset,
        into.length,
        false,
        (block, at, to, length) -> ByteBuffer.wrap(block).get(at, into, to, length),
        then,
        otherwise);
  }

  /** Writes an array at an offset. The array must not change until the call has ended. */
  public void write(
      String volume, long offset, byte[] bytes, Runnable then, Consumer<BlockFailure> otherwise) {
    access(
        volume,
        offset,
        bytes.length,
        true,
        (block, at, from, length) -> ByteBuffer.wrap(block).put(at, bytes, from, length),
        then,
        otherwise);
  }

  /** Makes a range read as zeros, and frees the fragments of its whole blocks. */
  public void zero(
      String volume, long offset, long length, Runnable then, Consumer<BlockFailure> otherwise) {
    long first = (offset + blockBytes - 1) / blockBytes;
    long end = (offset + length) / blockBytes;
    if (end - first < MIN_BLOCKS_TO_SCAN) {
      access(volume, offset, (int) length, true, ZERO, then, otherwise);
      return;
    }
    // The three parts are the partial block at each end, and the whole blocks between them.
    PartCountdown countdown = new PartCountdown(3, then, otherwise);
    zero(volume, offset, first * blockBytes - offset, countdown::done, countdown::failed);
    zero(
        volume,
        end * blockBytes,
        offset + length - end * blockBytes,
        countdown::done,
        countdown::failed);
    WrittenBlockWalker.BlockAction action =
        (block, done, failed) -> zero(volume, block.index() * blockBytes, blockBytes, done, failed);
    new WrittenBlockWalker(
            core,
            new BlockId(volume, first),
            end,
            false,
            action,
            countdown::done,
            countdown::failed)
        .advance();
  }

  private void access(
      String volume,
      long offset,
      int length,
      boolean writes,
      PartAction action,
      Runnable then,
      Consumer<BlockFailure> otherwise) {
    if (length == 0) {
      then.run();
      return;
    }
    long first = offset / blockBytes;
    long last = (offset + length - 1) / blockBytes;
    PartCountdown countdown = new PartCountdown((int) (last - first + 1), then, otherwise);
    for (long index = first; index <= last; index++) {
      long start = index * blockBytes;
      int from = (int) Math.max(0, offset - start);
      int to = (int) Math.min(blockBytes, offset + length - start);
      queue.add(
          new BlockId(volume, index),
          new PerBlockQueue.Access(
              from,
              to,
              writes,
              block -> action.apply(block, from, (int) (start + from - offset), to - from),
              countdown::done,
              countdown::failed));
    }
  }

  /**
   * A countdown that ends a call once all its parts have ended. It waits for all parts even if one
   * has failed, so that no part outlives the call.
   */
  private static final class PartCountdown {
    private final Runnable then;
    private final Consumer<BlockFailure> otherwise;
    private int left;
    private @Nullable BlockFailure failure;

    PartCountdown(int parts, Runnable then, Consumer<BlockFailure> otherwise) {
      this.then = then;
      this.otherwise = otherwise;
      left = parts;
    }

    void done() {
      if (--left > 0) {
        return;
      }
      if (failure == null) {
        then.run();
      } else {
        otherwise.accept(failure);
      }
    }

    void failed(BlockFailure why) {
      failure = why;
      done();
    }
  }
}
