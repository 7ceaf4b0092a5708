package dev.tagma.internal.files;

import dev.tagma.Bytes;
import java.io.IOException;
import java.util.Optional;

/**
 * A read-only tree of files, each with a numeric id, that can be served over NFS. Implementations
 * are thread-safe, and any method may block.
 */
public interface ReadOnlyTree {
  /**
   * The id of the root directory. It equals the inode number of the file system's root, which is
   * 256.
   */
  long ROOT = 1 << Byte.SIZE;

  /**
   * The description of one file in the tree.
   *
   * @param parent the id of the directory that contains the file
   */
  record Node(FileAttributes attributes, long size, long parent) {}

  /** A directory entry: a name, and the id of the file that has this name. */
  record Child(Bytes name, long id) {}

  /**
   * Returns the file with the given id, or empty if the tree does not know that id or no longer
   * knows it.
   */
  Optional<Node> node(long id) throws IOException;

  /**
   * Returns the id of the file with the given name in a directory, or empty if the directory has no
   * such name.
   */
  Optional<Long> lookUp(long directory, Bytes name) throws IOException;

  /**
   * Returns a directory's entry at the given index, counted from 0, or empty if the index is past
   * the last entry.
   */
  Optional<Child> child(long directory, long index) throws IOException;

  /**
   * Returns {@code length} bytes of a file or of a symbolic link's target, starting at
   * {@code offset}. The result is shorter if the content ends first.
   */
  Bytes read(long id, long offset, int length) throws IOException;
}
