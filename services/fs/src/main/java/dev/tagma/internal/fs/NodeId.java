package dev.tagma.internal.fs;

/**
 * An inode's number, which is never used again. Its last byte is its group, and the rest counts
 * within that, so that making files in different directories needs no common counter.
 */
record NodeId(long number) {
  static final NodeId ROOT = of(0, 1);

  static NodeId of(int group, long serial) {
    return new NodeId(serial << Byte.SIZE | group);
  }

  int group() {
    return (int) number & 0xff;
  }
}
