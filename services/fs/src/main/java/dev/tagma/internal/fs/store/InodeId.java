package dev.tagma.internal.fs.store;

/**
 * An inode's number, which is never reused: {@code serial * 256 + group}. For example, the root has
 * serial number 1 in group 0, so its number is 256. Each of the 256 <i>inode groups</i> counts its
 * own serial numbers, so that commands which create files in different directories seldom share a
 * counter, and can run in parallel.
 */
public record InodeId(long number) {
  public static final InodeId ROOT = of(0, 1);

  static InodeId of(int group, long serial) {
    return new InodeId(serial << Byte.SIZE | group);
  }

  public int group() {
    return (int) number & 0xff;
  }
}
