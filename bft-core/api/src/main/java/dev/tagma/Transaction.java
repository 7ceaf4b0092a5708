package dev.tagma;

import java.util.Random;

/**
 * The state as a command sees it. Reads see the command's own writes. The writes take effect
 * together when the command returns, and not at all if it throws.
 */
public interface Transaction extends State {
  /**
   * Sets the value of a key.
   *
   * @throws IllegalArgumentException if the key is over 8 KiB, the value is over 4 MiB, or the
   *     command's writes would exceed 16 MiB in total. Each write counts as the size of its key and
   *     value plus 128 bytes
   */
  void put(Bytes key, Bytes value);

  /**
   * Removes a key, if it exists.
   *
   * @throws IllegalArgumentException if this would exceed one of the limits of {@link #put}
   */
  void delete(Bytes key);

  /**
   * Returns this command's random number generator, which gives the same numbers on every replica.
   * The numbers are not secret, and a faulty primary can bias them.
   */
  Random random();
}
