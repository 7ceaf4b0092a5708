package dev.tagma.internal.fs.store;

import java.util.List;
import java.util.Optional;

/**
 * The type of an inode, with its {@code ftype3} code from RFC 1813. The constants have the same
 * names as those of {@code FileKind}, because the two enums are converted into each other by name.
 */
public enum InodeKind {
  FILE(1),
  DIRECTORY(2),
  BLOCK_DEVICE(3),
  CHARACTER_DEVICE(4),
  SYMLINK(5),
  SOCKET(6),
  FIFO(7);

  private static final List<InodeKind> ALL = List.of(values());

  final int code;

  InodeKind(int code) {
    this.code = code;
  }

  public static Optional<InodeKind> withCode(int code) {
    return ALL.stream().filter(kind -> kind.code == code).findFirst();
  }

  public boolean isDevice() {
    return this == BLOCK_DEVICE || this == CHARACTER_DEVICE;
  }
}
