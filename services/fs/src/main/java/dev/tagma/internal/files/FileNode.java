package dev.tagma.internal.files;

import dev.tagma.Bytes;
import java.io.IOException;
import java.util.List;
import java.util.Optional;
import java.util.OptionalInt;

/** A file of a tree that is being copied. */
public interface FileNode {
  /** This file cannot be read, and others may be. */
  final class Unreadable extends IOException {
    public Unreadable(String message) {
      super(message);
    }
  }

  /** Takes a file's content, in order. */
  interface Sink {
    /** Takes the start of an array, and does not keep it. */
    void write(byte[] bytes, int length) throws IOException;

    /** Takes so many zeros. */
    void skip(long length) throws IOException;
  }

  FileFacts facts();

  long size();

  /** Returns what all the names of this file have in common, or nothing if it has only one. */
  Bytes identity();

  /** Returns what differs whenever its content does, or nothing if that cannot be told. */
  Bytes version();

  /**
   * Returns how many directories up from this one its file system is mounted: 0 for a mount point.
   * Returns nothing in a tree without mounts.
   */
  default OptionalInt levelsBelowMount() throws IOException {
    return OptionalInt.empty();
  }

  /** Returns a directory's names, sorted. */
  List<Bytes> names() throws Unreadable;

  /** Returns nothing if it has gone since it was listed. */
  Optional<FileNode> child(Bytes name) throws Unreadable;

  /** Gives a file's bytes, or a link's target. */
  void copyTo(Sink sink) throws IOException;
}
