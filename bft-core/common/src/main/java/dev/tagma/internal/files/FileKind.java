package dev.tagma.internal.files;

/**
 * The type of a file. The constants have the same names as those of the file system's
 * {@code InodeKind}, because the two enums are converted into each other by name.
 */
public enum FileKind {
  FILE,
  DIRECTORY,
  BLOCK_DEVICE,
  CHARACTER_DEVICE,
  SYMLINK,
  SOCKET,
  FIFO
}
