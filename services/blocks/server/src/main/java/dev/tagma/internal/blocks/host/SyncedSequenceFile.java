package dev.tagma.internal.blocks.host;

import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.disk.Disk;
import dev.tagma.internal.disk.FileDisk;
import dev.tagma.internal.error.FatalException;
import dev.tagma.internal.store.StateDamageException;
import dev.tagma.internal.text.Text;
import java.io.Closeable;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.Arrays;

/**
 * The file that records the RocksDB sequence number up to which a server's index has been synced.
 * RocksDB mistakes damage in its write-ahead log for a torn tail, and silently drops everything
 * after it. Without this file, the server would then forget prepares that it had acknowledged.
 *
 * <p>The file itself is never synced. A stale or torn file can miss a loss, but cannot report a
 * false one.
 */
final class SyncedSequenceFile implements Closeable {
  private static final String MAGIC = "tagma synced 1";

  private final Disk.Handle file;

  SyncedSequenceFile(Path data) throws IOException {
    file = new FileDisk(data).open("synced");
  }

  /**
   * Throws if the index, whose last sequence number is given, has lost writes that it had synced.
   * An empty index passes, because the server already treats that as a loss of its data.
   */
  void check(long sequence) throws IOException {
    byte[] bytes = file.read(0, (int) Math.min(file.size(), encode(0).length));
    long recorded =
        bytes.length < Long.BYTES ? 0 : ByteBuffer.wrap(bytes).getLong(bytes.length - Long.BYTES);
    if (Arrays.equals(bytes, encode(recorded)) && 0 < sequence && sequence < recorded) {
      throw new StateDamageException("its index has lost writes that it had synced");
    }
  }

  void record(long sequence) {
    try {
      file.write(0, encode(sequence));
    } catch (IOException e) {
      throw new FatalException("its data cannot be written: " + Text.reason(e), e);
    }
  }

  @Override
  public void close() throws IOException {
    file.close();
  }

  /**
   * Encodes a sequence number together with its complement, by which a torn write is recognised.
   */
  private static byte[] encode(long sequence) {
    return new Encoder().text(MAGIC).fixed64(~sequence).fixed64(sequence).toArray();
  }
}
