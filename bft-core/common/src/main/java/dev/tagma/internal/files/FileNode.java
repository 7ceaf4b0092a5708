package dev.tagma.internal.files;

import dev.tagma.Bytes;
import java.io.IOException;
import java.util.List;
import java.util.Optional;
import java.util.OptionalInt;

/**
 * A file, directory or other entry of a tree that is being copied, such as the source of an
 * archive's snapshot.
 */
public interface FileNode {
  /** Thrown when one file cannot be read. The copy of the tree can go on with the other files. */
  final class UnreadableFileException extends IOException {
    public UnreadableFileException(String message) {
      super(message);
    }
  }

  /** Receives a file's content, in order from its start to its end. */
  interface ContentSink {
    /**
     * Appends the first {@code length} bytes of the array. The sink keeps no reference to the
     * array, so the caller may reuse it.
     */
    void write(byte[] bytes, int length) throws IOException;

    /** Appends {@code length} zero bytes, as for a hole in a sparse file. */
    void skip(long length) throws IOException;
  }

  FileAttributes attributes();

  /**
   * Returns the file's size in bytes, as an estimate of how much there is to copy. The holes of a
   * sparse file may be left out.
   */
  long size();

  /**
   * Returns an id that all hard links to this file share, or empty bytes if the file is a directory
   * or has only one name.
   */
  Bytes hardLinkId();

  /**
   * Returns a value that changes whenever the file's content changes, or empty bytes if no such
   * value is known.
   */
  Bytes contentVersion();

  /**
   * Returns how many levels this directory lies below the mount point of its file system: 0 for the
   * mount point itself, 1 for a subdirectory of it, and so on. The result is empty in a tree that
   * has no mounts.
   */
  default OptionalInt levelsBelowMount() throws IOException {
    return OptionalInt.empty();
  }

  /** Returns the names in this directory, sorted. */
  List<Bytes> names() throws UnreadableFileException;

  /**
   * Returns the file with the given name in this directory. If the name has disappeared since it
   * was listed, this either returns empty or throws.
   */
  Optional<FileNode> child(Bytes name) throws UnreadableFileException;

  /** Writes this file's content to the sink. The content of a symbolic link is its target. */
  void copyTo(ContentSink sink) throws IOException;
}
