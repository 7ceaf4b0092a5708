package dev.tagma.internal.xdr;

/** Bytes are not the XDR that was expected. */
public final class XdrException extends RuntimeException {
  private XdrException(String message) {
    super(message);
  }

  public static void require(boolean condition, String otherwise) {
    if (!condition) {
      throw new XdrException(otherwise);
    }
  }
}
