package dev.tagma.internal.archive.owner;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import java.io.IOException;

/**
 * The record from which all of a snapshot's data is found. It is written last, so a snapshot exists
 * only once it is complete. Every provider has a whole, encrypted copy.
 *
 * @param source the name of what was copied, such as a folder's real path
 * @param time when the snapshot was begun
 * @param files how many entries it has that are not directories
 * @param bytes the total size of its regular files
 * @param root the encoded entry of its top directory
 * @param manifest the last page of its manifest
 */
public record SnapshotRecord(
    String source,
    long time,
    long expiry,
    long files,
    long bytes,
    Bytes root,
    Pack.WithReceipts manifest)
    implements Encodable {
  public static final int MAX_SOURCE_BYTES = 8192;

  /** The end of the year 9999. */
  private static final long LAST_TIME = 253_402_300_799L;

  static SnapshotRecord read(Decoder in) {
    SnapshotRecord record = new SnapshotRecord(
        in.text(MAX_SOURCE_BYTES),
        in.number(),
        in.number(),
        in.number(),
        in.number(),
        in.bytes(MAX_SOURCE_BYTES),
        Pack.WithReceipts.read(in));
    MalformedException.require(
        Math.max(record.time, record.expiry) <= LAST_TIME, "a time is impossible");
    return record;
  }

  /**
   * Returns the exception for snapshot data that has the right hashes but is malformed. Providers
   * cannot cause that, so it suggests that someone else has had the owner's key.
   */
  public static IOException malformedSnapshot(String evidence) {
    return new IOException(
        "the snapshot is malformed, so someone else may have had the key: " + evidence);
  }

  @Override
  public void writeTo(Encoder out) {
    out.text(source)
        .number(time)
        .number(expiry)
        .number(files)
        .number(bytes)
        .bytes(root)
        .value(manifest);
  }
}
