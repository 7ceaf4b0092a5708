package dev.tagma.internal.codec;

/**
 * Thrown for bytes that no correct sender produces: they are badly encoded, over a limit, or not
 * authentic.
 */
public final class MalformedException extends RuntimeException {
  public MalformedException(String message) {
    super(message);
  }

  /**
   * Throws this exception, with the message {@code otherwise}, unless a condition on the input
   * holds.
   */
  public static void require(boolean condition, String otherwise) {
    if (!condition) {
      throw new MalformedException(otherwise);
    }
  }
}
