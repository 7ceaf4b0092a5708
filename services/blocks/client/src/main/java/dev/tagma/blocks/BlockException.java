package dev.tagma.blocks;

/**
 * Why a call to a block store failed. The message names the servers at fault. Each block of a write
 * that failed may have its old bytes or its new ones, and may change to the new ones later.
 */
public final class BlockException extends RuntimeException {
  BlockException(String message) {
    super(message);
  }
}
