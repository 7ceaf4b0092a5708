package dev.tagma.internal.disk;

import java.io.Closeable;
import java.io.IOException;
import java.util.List;

/**
 * A folder of files, such as those of a log, as an interface so that the simulator can replace it.
 * After a power cut, a write is certain to survive only if its file was synced, and a file's name
 * only if the folder was synced.
 */
public interface Disk {
  /** An open file. Reads may come from several threads. */
  interface Handle extends Closeable {
    long size() throws IOException;

    /** Returns exactly the bytes asked for, which must lie within the file. */
    byte[] read(long offset, int length) throws IOException;

    void write(long offset, byte[] bytes) throws IOException;

    void truncate(long size) throws IOException;

    /** Returns once all earlier writes to this file would survive a power cut. */
    void sync() throws IOException;
  }

  /** Returns the names of the files in the folder. */
  List<String> list() throws IOException;

  /** Opens a file, and creates it if it does not exist. */
  Handle open(String name) throws IOException;

  /** Renames a file atomically, replacing any file that has the new name. */
  void rename(String from, String to) throws IOException;

  void delete(String name) throws IOException;

  /** Syncs the folder, so that earlier creations, renames and deletions survive a power cut. */
  void syncNames() throws IOException;
}
