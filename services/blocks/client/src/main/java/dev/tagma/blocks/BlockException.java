package dev.tagma.blocks;

/**
 * The failure of a call to a block store. The message names the servers at fault. After a failed
 * write, each of its blocks may hold the old bytes or the new bytes, and may still change to the
 * new bytes later.
 */
public final class BlockException extends RuntimeException {
  BlockException(String message) {
    super(message);
  }
}
