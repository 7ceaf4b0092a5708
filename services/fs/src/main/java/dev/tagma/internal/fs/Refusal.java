package dev.tagma.internal.fs;

/** Ends a call with an error for the NFS client. */
final class Refusal extends RuntimeException {
  private final Status status;

  Refusal(Status status) {
    super(status.name(), null, false, false);
    this.status = status;
  }

  Status status() {
    return status;
  }
}
