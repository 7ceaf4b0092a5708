package dev.tagma.internal.disk;

import dev.tagma.internal.folder.Folders;
import java.io.EOFException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.StandardOpenOption;
import java.util.List;
import java.util.function.LongConsumer;

/**
 * A {@link Disk} on a real folder of the file system.
 *
 * @param onSync is called after each sync of a file, with its duration in nanoseconds
 */
public record FileDisk(Path folder, LongConsumer onSync) implements Disk {
  /**
   * The most bytes in one read or write call. The JDK keeps a native buffer for each thread that is
   * as large as the thread's largest transfer, so large transfers are split.
   */
  private static final int TRANSFER_BYTES = 1 << 20;

  public FileDisk(Path folder) {
    this(folder, nanos -> {});
  }

  @Override
  public List<String> list() throws IOException {
    return Files.isDirectory(folder)
        ? Folders.list(folder).stream()
            .map(path -> String.valueOf(path.getFileName()))
            .toList()
        : List.of();
  }

  @Override
  public Handle open(String name) throws IOException {
    return new OpenFile(
        FileChannel.open(
            folder.resolve(name),
            StandardOpenOption.CREATE,
            StandardOpenOption.READ,
            StandardOpenOption.WRITE),
        onSync);
  }

  @Override
  public void rename(String from, String to) throws IOException {
    Files.move(folder.resolve(from), folder.resolve(to), StandardCopyOption.ATOMIC_MOVE);
  }

  @Override
  public void delete(String name) throws IOException {
    Files.delete(folder.resolve(name));
  }

  @Override
  public void syncNames() throws IOException {
    Folders.sync(folder);
  }

  @Override
  public String toString() {
    return folder.toString();
  }

  private record OpenFile(FileChannel channel, LongConsumer onSync) implements Handle {
    @Override
    public long size() throws IOException {
      return channel.size();
    }

    @Override
    public byte[] read(long offset, int length) throws IOException {
      byte[] bytes = new byte[length];
      for (int done = 0; done < length; ) {
        int count = channel.read(chunk(bytes, done), offset + done);
        if (count < 0) {
          throw new EOFException("a file ends early");
        }
        done += count;
      }
      return bytes;
    }

    @Override
    public void write(long offset, byte[] bytes) throws IOException {
      for (int done = 0; done < bytes.length; ) {
        done += channel.write(chunk(bytes, done), offset + done);
      }
    }

    @Override
    public void truncate(long size) throws IOException {
      channel.truncate(size);
    }

    @Override
    public void sync() throws IOException {
      long begun = System.nanoTime();
      channel.force(false);
      onSync.accept(System.nanoTime() - begun);
    }

    @Override
    public void close() throws IOException {
      channel.close();
    }

    private static ByteBuffer chunk(byte[] bytes, int from) {
      return ByteBuffer.wrap(bytes, from, Math.min(TRANSFER_BYTES, bytes.length - from));
    }
  }
}
