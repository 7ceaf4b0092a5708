package dev.tagma.internal.files;

import dev.tagma.Bytes;
import java.io.IOException;
import java.util.Optional;

/** A tree of numbered files that can be served. Thread-safe, and any call may block. */
public interface ReadOnlyTree {
  /** The number of the top directory, as in the file system. */
  long ROOT = 1 << Byte.SIZE;

  /** A file, and the number of its directory. */
  record Node(FileFacts facts, long size, long parent) {}

  /** A name in a directory. */
  record Child(Bytes name, long id) {}

  /** Returns nothing for a number that it does not know, or no longer. */
  Optional<Node> node(long id) throws IOException;

  Optional<Long> lookUp(long directory, Bytes name) throws IOException;

  /** Returns a directory's entries one by one, from index 0, and then nothing. */
  Optional<Child> child(long directory, long index) throws IOException;

  /** Returns so many bytes of a file or of a link's target, or as many as there are. */
  Bytes read(long id, long offset, int length) throws IOException;
}
