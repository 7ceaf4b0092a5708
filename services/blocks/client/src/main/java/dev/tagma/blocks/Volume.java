package dev.tagma.blocks;

import dev.tagma.Bytes;
import dev.tagma.internal.blocks.session.BlockSession;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * A range of bytes of a fixed size, all zeros at first. Thread-safe.
 *
 * <p>Calls may begin and end anywhere. Each block is read and written atomically, and a call that
 * spans blocks is not. A read sees every write that completed before it was made, by any client.
 * Calls that are outstanding together take effect in any order.
 *
 * <p>To write a part of a block is to read the block and write it whole. One client's partial
 * writes never undo each other, but those of two clients to one block at one time can.
 *
 * <p>Every future completes, with a result or with a {@link BlockException}. Cancelling one does
 * not withdraw its call. A range that is not within the volume, or is too long, throws
 * {@link IllegalArgumentException} at once.
 */
public final class Volume {
  private static final int MAX_CALL_BYTES = 32 << 20;

  private final BlockClient client;
  private final BlockSession session;
  private final String name;

  Volume(BlockClient client, BlockSession session, String name) {
    this.client = client;
    this.session = session;
    this.name = name;
  }

  /** Returns its name in {@code blocks.yaml}. */
  public String name() {
    return name;
  }

  /** Returns its size in bytes. */
  public long size() {
    return session.catalogue().size(name);
  }

  /** Returns the size of a block in bytes. Writes of whole blocks are the fastest. */
  public int blockSize() {
    return session.catalogue().blockBytes();
  }

  /** Reads up to 32 MiB. */
  public CompletableFuture<Bytes> read(long offset, int length) {
    check(offset, length, MAX_CALL_BYTES);
    byte[] into = new byte[length];
    return client.call(
        length,
        (then, otherwise) -> session.read(name, offset, into, then, otherwise),
        () -> Bytes.of(into));
  }

  /** Writes up to 32 MiB. When the future completes, they would survive a power cut. */
  public CompletableFuture<@Nullable Void> write(long offset, Bytes bytes) {
    check(offset, bytes.size(), MAX_CALL_BYTES);
    return client.<@Nullable Void>call(
        bytes.size(),
        (then, otherwise) -> session.write(name, offset, bytes.toByteArray(), then, otherwise),
        () -> null);
  }

  /** Makes a range of any length read as zeros, and lets the servers use its space again. */
  public CompletableFuture<@Nullable Void> trim(long offset, long length) {
    check(offset, length, Long.MAX_VALUE);
    // What it holds in memory does not grow with its length.
    return client.<@Nullable Void>call(
        blockSize(),
        (then, otherwise) -> session.zero(name, offset, length, then, otherwise),
        () -> null);
  }

  private void check(long offset, long length, long maxLength) {
    if (!session.catalogue().holds(name, offset, length)) {
      throw new IllegalArgumentException("%s bytes at %s are not within volume '%s', which has %s"
          .formatted(length, offset, name, size()));
    }
    if (length > maxLength) {
      throw new IllegalArgumentException(
          "one call takes up to " + maxLength + " bytes, not " + length);
    }
  }
}
