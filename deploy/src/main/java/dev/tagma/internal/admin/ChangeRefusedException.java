package dev.tagma.internal.admin;

import dev.tagma.internal.client.CallOutcome;
import dev.tagma.internal.error.FatalException;
import dev.tagma.internal.text.Text;

/** Thrown when an admin command has not taken effect, and never will. */
public final class ChangeRefusedException extends FatalException {
  ChangeRefusedException(String reason) {
    super("nothing has changed: " + reason);
  }

  /** Throws if the outcome of an admin command says that the replicas did not carry it out. */
  static void check(CallOutcome outcome) {
    if (outcome instanceof CallOutcome.Threw threw) {
      throw new ChangeRefusedException(Text.printable(threw.message()));
    }
    if (outcome instanceof CallOutcome.NotExecuted not) {
      throw new ChangeRefusedException(not.reason());
    }
  }
}
