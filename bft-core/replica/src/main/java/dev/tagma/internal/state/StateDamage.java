package dev.tagma.internal.state;

import dev.tagma.internal.stage.Halt;

/** The stored state has failed a check. Unlike the log, it can be thrown away and fetched again. */
public final class StateDamage extends Halt {
  public StateDamage(String evidence) {
    super("the stored state is damaged: " + evidence);
  }
}
