package dev.tagma.internal.files;

/** What a file is. */
public enum FileKind {
  FILE,
  DIRECTORY,
  BLOCK_DEVICE,
  CHARACTER_DEVICE,
  SYMLINK,
  SOCKET,
  FIFO
}
