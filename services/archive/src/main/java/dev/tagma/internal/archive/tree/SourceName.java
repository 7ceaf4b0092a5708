package dev.tagma.internal.archive.tree;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.util.Text;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;

/** The name under which a folder's or a file's snapshots are listed. */
public final class SourceName {
  /** As many as Linux follows in one path. */
  private static final int MAX_LINKS = 40;

  private int links;

  private SourceName() {}

  /** Returns its real path. If it is gone, that is the path it had, also behind a dangling link. */
  public static String of(Path source) throws IOException {
    return new SourceName().realPath(source.toAbsolutePath()).toString();
  }

  private Path realPath(Path path) throws IOException {
    Path parent = path.getParent();
    if (parent == null || Files.exists(path)) {
      return path.toRealPath();
    }
    Path last = realPath(parent).resolve(requireNonNull(path.getFileName())).normalize();
    if (!Files.isSymbolicLink(last)) {
      return last;
    }
    if (++links > MAX_LINKS) {
      throw new IOException(
          Text.printable(last.toString()) + " is in a loop of symbolic links, or behind more than "
              + MAX_LINKS + "; name the folder itself");
    }
    return realPath(last.resolveSibling(Files.readSymbolicLink(last)));
  }
}
