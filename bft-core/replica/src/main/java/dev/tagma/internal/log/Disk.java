package dev.tagma.internal.log;

import java.io.Closeable;
import java.io.IOException;
import java.util.List;

/**
 * A folder of files. After a power cut, a write is certain to be there only if its file was synced,
 * and a name only if the folder was.
 */
public interface Disk {
  /** An open file. Reads may come from several threads. */
  interface Handle extends Closeable {
    long size() throws IOException;

    /** Returns exactly the bytes asked for, which must lie within the file. */
    byte[] read(long offset, int length) throws IOException;

    void write(long offset, byte[] bytes) throws IOException;

    void truncate(long size) throws IOException;

    void sync() throws IOException;
  }

  List<String> list() throws IOException;

  /** Opens a file, and creates it if there is none. */
  Handle open(String name) throws IOException;

  /** Gives a file another name in one step, replacing any file of that name. */
  void rename(String from, String to) throws IOException;

  void delete(String name) throws IOException;

  void syncNames() throws IOException;
}
