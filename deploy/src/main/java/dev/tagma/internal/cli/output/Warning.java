package dev.tagma.internal.cli.output;

/** Prints a command's warnings on standard error. */
public final class Warning {
  private Warning() {}

  public static void print(String warning) {
    System.err.println("tagma: warning: " + warning);
  }
}
