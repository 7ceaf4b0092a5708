package dev.tagma.internal.fs;

import dev.tagma.Bytes;
import dev.tagma.internal.xdr.XdrReader;
import java.nio.ByteBuffer;

/**
 * The kinds of key in the state. A key is the layout's version, a kind's letter, and what is said
 * here.
 */
enum Space {
  /** A node: its {@link Inode}. */
  INODE('i'),
  /** A node and a block's index: its bytes, which zeros fill up. */
  BLOCK('b'),
  /** A node: the index from which its blocks are garbage. */
  GARBAGE('g'),
  /** A directory and a name: the entry's cookie and node. */
  NAME('n'),
  /** A directory and a cookie's complement: the entry's node and name. */
  LISTING('l'),
  /** A group: its last serial number. */
  SERIAL('s'),
  /** A place: its part of the {@link Usage}. */
  USAGE('u'),
  /** A place: its {@link RecentResults}. */
  RESULT('r');

  private static final byte LAYOUT = 1;

  private final byte letter;

  Space(char letter) {
    this.letter = (byte) letter;
  }

  /** Returns the number in a key's last eight bytes. */
  static long lastNumber(Bytes key) {
    return new XdrReader(key.slice(key.size() - Long.BYTES, key.size())).int64();
  }

  /** Returns the node of a key that {@link #of(NodeId)} made. */
  static NodeId node(Bytes key) {
    return new NodeId(Long.rotateLeft(lastNumber(key), Byte.SIZE));
  }

  Bytes all() {
    return Bytes.of(start(0).array());
  }

  Bytes at(long number) {
    return Bytes.of(start(Long.BYTES).putLong(number).array());
  }

  /** Returns the prefix of the keys of a group's nodes. */
  Bytes ofGroup(int group) {
    return Bytes.of(start(1).put((byte) group).array());
  }

  Bytes of(NodeId node) {
    return at(groupFirst(node));
  }

  Bytes of(NodeId node, long number) {
    return Bytes.of(
        start(2 * Long.BYTES).putLong(groupFirst(node)).putLong(number).array());
  }

  private static long groupFirst(NodeId node) {
    return Long.rotateRight(node.number(), Byte.SIZE);
  }

  private ByteBuffer start(int furtherBytes) {
    return ByteBuffer.allocate(2 + furtherBytes).put(LAYOUT).put(letter);
  }
}
