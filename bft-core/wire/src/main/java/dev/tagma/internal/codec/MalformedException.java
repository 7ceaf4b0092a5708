package dev.tagma.internal.codec;

/** Bytes that no correct sender produces: badly encoded, over a limit, or not authentic. */
public final class MalformedException extends RuntimeException {
  public MalformedException(String message) {
    super(message);
  }

  /** Throws unless the input meets a condition. */
  public static void require(boolean condition, String otherwise) {
    if (!condition) {
      throw new MalformedException(otherwise);
    }
  }
}
