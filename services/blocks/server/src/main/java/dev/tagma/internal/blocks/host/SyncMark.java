package dev.tagma.internal.blocks.host;

import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.log.Disk;
import dev.tagma.internal.log.FileDisk;
import dev.tagma.internal.state.StateDamage;
import dev.tagma.internal.util.Halt;
import dev.tagma.internal.util.Text;
import java.io.Closeable;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.Arrays;

/**
 * The file that says how far the index has been synced. RocksDB takes damage in its write-ahead log
 * for a torn tail, and silently drops all that follows, and the server would forget its grants.
 * This file is not synced: if it is stale or torn, it only shows less.
 */
final class SyncMark implements Closeable {
  private static final String MAGIC = "tagma synced 1";

  private final Disk.Handle file;

  SyncMark(Path data) throws IOException {
    file = new FileDisk(data).open("synced");
  }

  /** Throws if an index lacks writes that it had synced. An empty one is known to be a loss. */
  void check(long sequence) throws IOException {
    byte[] bytes = file.read(0, (int) Math.min(file.size(), encode(0).length));
    long marked =
        bytes.length < Long.BYTES ? 0 : ByteBuffer.wrap(bytes).getLong(bytes.length - Long.BYTES);
    if (Arrays.equals(bytes, encode(marked)) && 0 < sequence && sequence < marked) {
      throw new StateDamage("its index has lost writes that it had synced");
    }
  }

  void record(long sequence) {
    try {
      file.write(0, encode(sequence));
    } catch (IOException e) {
      throw new Halt("its data cannot be written: " + Text.reason(e), e);
    }
  }

  @Override
  public void close() throws IOException {
    file.close();
  }

  private static byte[] encode(long sequence) {
    return new Encoder().text(MAGIC).fixed64(~sequence).fixed64(sequence).toArray();
  }
}
