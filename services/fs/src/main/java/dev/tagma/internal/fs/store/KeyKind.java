package dev.tagma.internal.fs.store;

import dev.tagma.Bytes;
import dev.tagma.internal.xdr.XdrReader;
import java.nio.ByteBuffer;

/**
 * The kinds of key in the file system's state. A key consists of one byte for the layout's version,
 * the kind's letter, and the fields that each constant lists. An inode number is stored with its
 * group first, so that the keys of one kind and one inode group share a prefix.
 */
public enum KeyKind {
  /** Maps an inode number to the encoded {@link Inode}. */
  INODE('i'),
  /**
   * Maps an inode number and a block index to the block's data. If the value is shorter than a
   * block, the rest reads as zeros.
   */
  BLOCK('b'),
  /** Maps an inode number to its garbage marker: the index of the file's first garbage block. */
  GARBAGE('g'),
  /** Maps a directory's inode number and a name to that entry's inode number and cookie. */
  NAME('n'),
  /**
   * Maps a directory's inode number and the complement of a cookie to that entry's name and inode
   * number. The complement makes the newest entry sort first.
   */
  LISTING('l'),
  /** Maps an inode group to the last serial number that it has given out. */
  SERIAL('s'),
  /** Maps a bucket number to that bucket's part of the {@link UsageCounters}. */
  USAGE('u'),
  /** Maps a bucket number to that bucket's results in the {@link DuplicateRequestCache}. */
  RESULT('r');

  private static final byte LAYOUT_VERSION = 1;

  private final byte letter;

  KeyKind(char letter) {
    this.letter = (byte) letter;
  }

  /** Returns the number in a key's last eight bytes. */
  public static long lastNumber(Bytes key) {
    return new XdrReader(key.slice(key.size() - Long.BYTES, key.size())).int64();
  }

  /** Returns the inode number in a key that {@link #of(InodeId)} made. */
  public static InodeId inodeIdOf(Bytes key) {
    return new InodeId(Long.rotateLeft(lastNumber(key), Byte.SIZE));
  }

  /** Returns the prefix of all keys of this kind. */
  public Bytes prefix() {
    return Bytes.of(newKeyBuffer(0).array());
  }

  /** Returns the key of this kind whose only field is the given number. */
  Bytes ofNumber(long number) {
    return Bytes.of(newKeyBuffer(Long.BYTES).putLong(number).array());
  }

  /** Returns the prefix that the keys of this kind share for all inodes of one inode group. */
  public Bytes ofGroup(int group) {
    return Bytes.of(newKeyBuffer(1).put((byte) group).array());
  }

  public Bytes of(InodeId inodeId) {
    return ofNumber(groupFirst(inodeId));
  }

  public Bytes of(InodeId inodeId, long number) {
    return Bytes.of(newKeyBuffer(2 * Long.BYTES)
        .putLong(groupFirst(inodeId))
        .putLong(number)
        .array());
  }

  private static long groupFirst(InodeId inodeId) {
    return Long.rotateRight(inodeId.number(), Byte.SIZE);
  }

  private ByteBuffer newKeyBuffer(int furtherBytes) {
    return ByteBuffer.allocate(2 + furtherBytes).put(LAYOUT_VERSION).put(letter);
  }
}
