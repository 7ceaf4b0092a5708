package dev.tagma.internal.archive.tree;

import java.io.IOException;

/**
 * A file changed while it was read, so the bytes that were read may be a mixture that the file
 * never held.
 */
final class FileChangedException extends IOException {
  FileChangedException(RawPath path) {
    super(path + ": it changed while it was read");
  }
}
