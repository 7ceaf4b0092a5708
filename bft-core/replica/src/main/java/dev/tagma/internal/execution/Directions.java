package dev.tagma.internal.execution;

import dev.tagma.internal.abort.Abort;
import java.util.Set;
import java.util.function.IntConsumer;

/**
 * What a replica tells its machine for one stretch of a slot. Of all this, only the certified
 * aborts can change a result.
 *
 * @param certified the aborts that take effect in the slot
 * @param binding the places that the machine must stop at, unless they are certified
 * @param pauses the places that it stops at, unless the stretch begins there
 * @param beforeReply is given each envelope's index, once that envelope has had its effect
 */
public record Directions(
    CallLimit limit,
    Set<Abort> certified,
    Set<Abort> binding,
    Set<Abort> pauses,
    IntConsumer beforeReply) {
  /** Lets the machine run to the end of the slot, unless the JVM fails in a call. */
  public static final Directions NONE = of(CallLimit.NONE, Set.of());

  /** Returns the directions for a replay that replies to nobody. */
  public static Directions of(CallLimit limit, Set<Abort> certified) {
    return new Directions(limit, certified, Set.of(), Set.of(), envelope -> {});
  }

  boolean namesNoPlace() {
    return certified.isEmpty() && binding.isEmpty() && pauses.isEmpty();
  }
}
