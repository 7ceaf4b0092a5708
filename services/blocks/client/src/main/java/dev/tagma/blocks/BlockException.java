package dev.tagma.blocks;

/**
 * The failure of a call to a block store. If servers are at fault, the message names them. After a
 * failed write, each of its blocks may hold the old bytes or the new bytes, and may still change to
 * the new bytes later.
 */
public final class BlockException extends RuntimeException {
  BlockException(String message) {
    super(message);
  }
}
