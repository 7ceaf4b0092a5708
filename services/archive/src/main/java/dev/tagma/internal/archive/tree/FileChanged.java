package dev.tagma.internal.archive.tree;

import java.io.IOException;

/** A file changed while it was read, so the bytes may be a mixture that it never held. */
final class FileChanged extends IOException {
  FileChanged(RawPath path) {
    super(path + ": it changed while it was read");
  }
}
