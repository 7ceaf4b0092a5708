package dev.tagma.internal.blocks.client;

import dev.tagma.internal.blocks.BlockId;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Reads and writes ranges of bytes. Each block of a range changes atomically, and the range as a
 * whole does not. Callers keep within their volumes. Each call ends in one of its last two
 * arguments.
 */
public final class Volumes {
  /** For fewer blocks than this, to ask which were written costs more than it saves. */
  private static final int MIN_SURVEYED_BLOCKS = 8;

  /** What is done to the part of one block that a range covers. */
  private interface Step {
    void apply(byte[] block, int at, int rangeOffset, int length);
  }

  private static final Step ZERO =
      (block, at, unused, length) -> Arrays.fill(block, at, at + length, (byte) 0);

  private final Exchange exchange;
  private final Lanes lanes;
  private final int blockBytes;

  public Volumes(Exchange exchange) {
    this.exchange = exchange;
    lanes = new Lanes(exchange);
    blockBytes = exchange.shape.blockBytes();
  }

  /** Fills an array. */
  public void read(
      String volume, long offset, byte[] into, Runnable then, Consumer<Failure> otherwise) {
    access(
        volume,
        offset,
        into.length,
        false,
        (block, at, to, length) -> ByteBuffer.wrap(block).get(at, into, to, length),
        then,
        otherwise);
  }

  /** Writes an array, which must not change meanwhile. */
  public void write(
      String volume, long offset, byte[] bytes, Runnable then, Consumer<Failure> otherwise) {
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
      String volume, long offset, long length, Runnable then, Consumer<Failure> otherwise) {
    long first = (offset + blockBytes - 1) / blockBytes;
    long end = (offset + length) / blockBytes;
    if (end - first < MIN_SURVEYED_BLOCKS) {
      access(volume, offset, (int) length, true, ZERO, then, otherwise);
      return;
    }
    Join join = new Join(3, then, otherwise);
    zero(volume, offset, first * blockBytes - offset, join::done, join::failed);
    zero(volume, end * blockBytes, offset + length - end * blockBytes, join::done, join::failed);
    Sweep.Work work =
        (block, done, failed) -> zero(volume, block.index() * blockBytes, blockBytes, done, failed);
    new Sweep(exchange, new BlockId(volume, first), end, false, work, join::done, join::failed)
        .advance();
  }

  private void access(
      String volume,
      long offset,
      int length,
      boolean writes,
      Step step,
      Runnable then,
      Consumer<Failure> otherwise) {
    if (length == 0) {
      then.run();
      return;
    }
    long first = offset / blockBytes;
    long last = (offset + length - 1) / blockBytes;
    Join join = new Join((int) (last - first + 1), then, otherwise);
    for (long index = first; index <= last; index++) {
      long start = index * blockBytes;
      int from = (int) Math.max(0, offset - start);
      int to = (int) Math.min(blockBytes, offset + length - start);
      lanes.add(
          new BlockId(volume, index),
          new Lanes.Access(
              from,
              to,
              writes,
              block -> step.apply(block, from, (int) (start + from - offset), to - from),
              join::done,
              join::failed));
    }
  }

  /** Waits for all the parts of a call, failed or not, so that none outlives it. */
  private static final class Join {
    private final Runnable then;
    private final Consumer<Failure> otherwise;
    private int left;
    private @Nullable Failure failure;

    Join(int parts, Runnable then, Consumer<Failure> otherwise) {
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

    void failed(Failure why) {
      failure = why;
      done();
    }
  }
}
