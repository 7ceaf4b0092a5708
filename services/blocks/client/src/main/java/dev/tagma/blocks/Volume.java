package dev.tagma.blocks;

import dev.tagma.Bytes;
import dev.tagma.internal.blocks.session.BlockClientRuntime;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * A virtual disk in a block store: a fixed number of bytes, all zeros at first. Thread-safe.
 *
 * <p>A call may begin and end at any offset. Each block is read and written atomically, but a call
 * that spans blocks is not atomic. A read sees every write, by any client, that completed before
 * the read was made. Calls that are outstanding together take effect in any order.
 *
 * <p>A write to part of a block reads the block and writes it whole. One client's partial writes
 * never undo each other, but two clients that write parts of one block at the same time can undo
 * each other's writes.
 *
 * <p>Every future completes, with a result or with a {@link BlockException}. Cancelling a future
 * does not withdraw its call. A range that is not within the volume, or is too long, throws
 * {@link IllegalArgumentException} at once.
 */
public final class Volume {
  private static final int MAX_CALL_BYTES = 32 << 20;

  private final BlockClient client;
  private final BlockClientRuntime runtime;
  private final String name;

  Volume(BlockClient client, BlockClientRuntime runtime, String name) {
    this.client = client;
    this.runtime = runtime;
    this.name = name;
  }

  /** Returns the volume's name in {@code blocks.yaml}. */
  public String name() {
    return name;
  }

  /** Returns the volume's size in bytes. */
  public long size() {
    return runtime.catalogue().size(name);
  }

  /** Returns the size of a block in bytes. Writes of whole blocks are the fastest. */
  public int blockSize() {
    return runtime.catalogue().blockBytes();
  }

  /** Reads {@code length} bytes, which may be up to 32 MiB. */
  public CompletableFuture<Bytes> read(long offset, int length) {
    checkRange(offset, length, MAX_CALL_BYTES);
    byte[] into = new byte[length];
    return client.call(
        length,
        (then, otherwise) -> runtime.read(name, offset, into, then, otherwise),
        () -> Bytes.of(into));
  }

  /**
   * Writes up to 32 MiB. When the future completes, the bytes are on the servers' disks and would
   * survive a power cut.
   */
  public CompletableFuture<@Nullable Void> write(long offset, Bytes bytes) {
    checkRange(offset, bytes.size(), MAX_CALL_BYTES);
    return client.<@Nullable Void>call(
        bytes.size(),
        (then, otherwise) -> runtime.write(name, offset, bytes.toByteArray(), then, otherwise),
        () -> null);
  }

  /** Makes a range of any length read as zeros, and lets the servers use its space again. */
  public CompletableFuture<@Nullable Void> trim(long offset, long length) {
    checkRange(offset, length, Long.MAX_VALUE);
    // A trim counts as one block against the limit on outstanding bytes, because its memory use
    // does not grow with its length.
    return client.<@Nullable Void>call(
        blockSize(),
        (then, otherwise) -> runtime.zero(name, offset, length, then, otherwise),
        () -> null);
  }

  private void checkRange(long offset, long length, long maxLength) {
    if (!runtime.catalogue().contains(name, offset, length)) {
      throw new IllegalArgumentException("%s bytes at %s are not within volume '%s', which has %s"
          .formatted(length, offset, name, size()));
    }
    if (length > maxLength) {
      throw new IllegalArgumentException(
          "one call takes up to " + maxLength + " bytes, not " + length);
    }
  }
}
