package dev.tagma.internal.fs;

import java.util.List;
import java.util.Optional;

/** What an inode is, with its {@code ftype3}. */
enum Kind {
  FILE(1),
  DIRECTORY(2),
  BLOCK_DEVICE(3),
  CHARACTER_DEVICE(4),
  SYMLINK(5),
  SOCKET(6),
  FIFO(7);

  private static final List<Kind> ALL = List.of(values());

  final int code;

  Kind(int code) {
    this.code = code;
  }

  static Optional<Kind> withCode(int code) {
    return ALL.stream().filter(kind -> kind.code == code).findFirst();
  }

  boolean isDevice() {
    return this == BLOCK_DEVICE || this == CHARACTER_DEVICE;
  }
}
