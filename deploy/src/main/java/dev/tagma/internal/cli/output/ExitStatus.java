package dev.tagma.internal.cli.output;

/**
 * The exit statuses of the {@code tagma} command, other than 0 for success and the 3 with which
 * {@code archive snapshot} reports that it left files out.
 */
public final class ExitStatus {
  public static final int FAILED = 1;

  /** The command line or a settings file is wrong. */
  public static final int USAGE_ERROR = 2;

  /** The command has recorded a proposal, which waits for the approval of other admins. */
  public static final int APPROVAL_PENDING = 3;

  /** A replica has stopped for a proactive recovery, and must be started again. */
  public static final int RESTART = 75;

  private ExitStatus() {}
}
