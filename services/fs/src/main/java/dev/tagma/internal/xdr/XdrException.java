package dev.tagma.internal.xdr;

/** Thrown when input is not the XDR encoding that was expected. */
public final class XdrException extends RuntimeException {
  private XdrException(String message) {
    super(message);
  }

  public static void require(boolean condition, String message) {
    if (!condition) {
      throw new XdrException(message);
    }
  }
}
