package dev.tagma.internal.blocks.server;

import dev.tagma.Bytes;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/**
 * The calls to one block, and Wing and Gong's search for an order that explains them. It knows
 * nothing of stamps.
 */
final class RegisterHistory {
  private final Bytes initial;
  private final List<Call> calls = new ArrayList<>();
  private long time;

  /** A call. A write that never ends may take effect at any time after it began, or never. */
  final class Call {
    private final boolean writes;
    private final long began = time++;
    private long ended = Long.MAX_VALUE;
    private Bytes value;

    private Call(boolean writes, Bytes value) {
      this.writes = writes;
      this.value = value;
      calls.add(this);
    }

    void end(byte[] readOrWritten) {
      value = Bytes.of(readOrWritten);
      ended = time++;
    }

    private boolean hasEnded() {
      return ended != Long.MAX_VALUE;
    }

    @Override
    public String toString() {
      return (writes ? "write " : "read ") + Integer.toHexString(value.hashCode()) + " [" + began
          + ", " + (hasEnded() ? ended : "") + "]";
    }
  }

  private record State(BitSet placed, Bytes value) {}

  RegisterHistory(byte[] initial) {
    this.initial = Bytes.of(initial);
  }

  Call read() {
    return new Call(false, Bytes.EMPTY);
  }

  Call write(byte[] value) {
    return new Call(true, Bytes.of(value));
  }

  boolean isLinearizable() {
    return search(relevant(), new State(new BitSet(), initial), new HashSet<>());
  }

  @Override
  public String toString() {
    return relevant().toString();
  }

  private List<Call> relevant() {
    Set<Bytes> seen = calls.stream()
        .filter(call -> !call.writes)
        .map(call -> call.value)
        .collect(Collectors.toSet());
    return calls.stream()
        .filter(call -> call.hasEnded() || (call.writes && seen.contains(call.value)))
        .toList();
  }

  private static boolean search(List<Call> all, State state, Set<State> tried) {
    int[] left =
        IntStream.range(0, all.size()).filter(i -> !state.placed().get(i)).toArray();
    long firstEnd =
        IntStream.of(left).mapToLong(i -> all.get(i).ended).min().orElse(Long.MAX_VALUE);
    if (firstEnd == Long.MAX_VALUE) {
      return true;
    }
    for (int i : left) {
      Call call = all.get(i);
      if (call.began < firstEnd && (call.writes || call.value.equals(state.value()))) {
        State next = new State((BitSet) state.placed().clone(), call.value);
        next.placed().set(i);
        if (tried.add(next) && search(all, next, tried)) {
          return true;
        }
        // To place a read that fits now can never be the mistake.
        if (!call.writes) {
          return false;
        }
      }
    }
    return false;
  }
}
