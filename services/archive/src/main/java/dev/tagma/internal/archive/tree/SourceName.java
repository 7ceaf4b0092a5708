package dev.tagma.internal.archive.tree;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.text.Text;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;

/** The name of a snapshot's source, under which the snapshots of a folder or a file are listed. */
public final class SourceName {
  /** The most symbolic links to follow, which is also Linux's limit for one path. */
  private static final int MAX_LINKS = 40;

  private int linksFollowed;

  private SourceName() {}

  /**
   * Returns the source's real path. If the source no longer exists, returns the real path that it
   * had, even behind a dangling symbolic link, so that its snapshots are still found.
   */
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
    if (++linksFollowed > MAX_LINKS) {
      throw new IOException(
          Text.printable(last.toString()) + " is in a loop of symbolic links, or behind more than "
              + MAX_LINKS + "; name the folder itself");
    }
    return realPath(last.resolveSibling(Files.readSymbolicLink(last)));
  }
}
