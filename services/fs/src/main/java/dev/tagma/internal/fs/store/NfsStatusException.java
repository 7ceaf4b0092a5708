package dev.tagma.internal.fs.store;

/**
 * Ends a call with an error status for the NFS client. Such errors are routine, so the exception
 * has no stack trace.
 */
public final class NfsStatusException extends RuntimeException {
  private final NfsStatus status;

  NfsStatusException(NfsStatus status) {
    super(status.name(), null, false, false);
    this.status = status;
  }

  public NfsStatus status() {
    return status;
  }
}
