package dev.tagma.internal.sim;

import dev.tagma.Bytes;
import dev.tagma.Service;
import dev.tagma.State;
import dev.tagma.Transaction;
import dev.tagma.internal.cluster.Budget;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.execution.ServiceRunner;
import dev.tagma.internal.message.Operation;
import dev.tagma.internal.meter.Meter;
import dev.tagma.internal.util.Text;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.random.RandomGenerator;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A user's service, whose executions of each command and query are compared with each other. */
public final class ServiceWorkload implements Workload {
  private static final int SHOWN_BYTES = 60;

  /** The service, what to send it, and what must hold of its state. */
  public record Subject(
      Supplier<Service> services,
      List<Function<RandomGenerator, Bytes>> commands,
      List<Function<RandomGenerator, Bytes>> queries,
      List<Consumer<State>> invariants) {}

  /** What an execution did. A failed one has no writes, and its exception's class for a result. */
  private record Effect(String failure, Bytes result, Map<Bytes, Optional<Bytes>> writes) {}

  private final Subject subject;
  private final Set<Long> executed = new HashSet<>();

  /**
   * By the first random number of an execution, which depends on its command and on the whole
   * history up to there.
   */
  private final Map<Long, Effect> effects = new HashMap<>();

  private long issued;
  private long largestCall;
  private boolean hasSucceeded;
  private String lastFailure = "none ran";

  /**
   * What has gone wrong in the service. It cannot be thrown there, since the replica would make it
   * a reply.
   */
  private @Nullable Violation found;

  public ServiceWorkload(Subject subject) {
    this.subject = subject;
  }

  @Override
  public Service service(boolean correct) {
    Service real = subject.services().get();
    return new Service() {
      @Override
      public Bytes execute(Bytes numbered, Transaction tx) {
        Decoder in = new Decoder(numbered.toByteArray());
        long id = in.number();
        Bytes command = in.raw(in.remaining());
        long occasion = tx.random().nextLong();
        if (!correct) {
          return real.execute(command, tx);
        }
        executed.add(id);
        return watchCommand(real, occasion, command, new RecordingTransaction(tx));
      }

      @Override
      public Bytes query(Bytes query, State state) {
        Bytes answer = real.query(query, state);
        Bytes again = correct ? askNewInstance(query, state) : answer;
        if (!Objects.equals(answer, again) && !ServiceRunner.hasNoResult(state)) {
          notDeterministic("the query " + show(query) + " gave " + show(answer)
              + ", and from a new instance on the same state " + show(again));
        }
        return answer;
      }
    };
  }

  /** A service may take some commands from only one of these roles. */
  @Override
  public List<ClientId> regulars() {
    return List.of(SimKeys.ADMIN, SimKeys.WRITERS.get(0));
  }

  /** Returns how the last command failed, if none has succeeded. */
  public Optional<String> futility() {
    return hasSucceeded ? Optional.empty() : Optional.of(lastFailure);
  }

  @Override
  public void call(SimClient client, Scheduler scheduler) {
    if (scheduler.chance(0.3)) {
      ask(client, scheduler);
    } else {
      client.call(command(scheduler), outcome -> verify());
    }
  }

  @Override
  public void ask(SimClient client, Scheduler scheduler) {
    if (!subject.queries().isEmpty()) {
      client.call(
          sized(Operation.Kind.QUERY, draw(subject.queries(), scheduler)), outcome -> verify());
    }
  }

  @Override
  public List<SimClient.Pending> lastCalls(SimClient client, Scheduler scheduler) {
    return List.of(client.call(command(scheduler), outcome -> verify()));
  }

  @Override
  public Operation command(Scheduler scheduler) {
    return sized(
        Operation.Kind.COMMAND,
        new Encoder().number(issued++).raw(draw(subject.commands(), scheduler)).toBytes());
  }

  @Override
  public void verify() {
    if (found != null) {
      throw found;
    }
  }

  @Override
  public long largestCall() {
    return largestCall;
  }

  @Override
  public long commandsExecuted() {
    return executed.size();
  }

  /** Runs a query again, on a meter of its own, so that the call is not charged twice. */
  private Bytes askNewInstance(Bytes query, State state) {
    return new Meter(Budget.DEFAULT).run(() -> subject.services().get().query(query, state));
  }

  private Bytes watchCommand(Service real, long occasion, Bytes command, RecordingTransaction tx) {
    Bytes result;
    try {
      result = real.execute(command, tx);
    } catch (RuntimeException | AssertionError e) {
      if (tx.isSound()) {
        compare(occasion, command, new Effect(e.getClass().getName(), Bytes.EMPTY, Map.of()));
        lastFailure = show(command) + " threw " + e;
      }
      throw e;
    } catch (Error e) {
      lastFailure = show(command) + " failed: " + Text.reason(e);
      throw e;
    }
    if (tx.isSound()) {
      compare(
          occasion,
          command,
          new Effect("", Objects.requireNonNullElse(result, Bytes.EMPTY), tx.writes()));
      checkInvariants(command, tx);
      hasSucceeded = true;
    }
    return result;
  }

  private void checkInvariants(Bytes command, RecordingTransaction tx) {
    try {
      subject.invariants().forEach(check -> check.accept(tx));
    } catch (RuntimeException | AssertionError e) {
      if (tx.isSound() && found == null) {
        found = new Violation(
            Violation.Property.VALID,
            "an invariant fails after the command " + show(command) + ": " + e.getMessage());
        found.initCause(e);
      }
    }
  }

  private void compare(long occasion, Bytes command, Effect effect) {
    Effect first = effects.computeIfAbsent(occasion, unused -> effect);
    String start = "two executions of the command ";
    if (!first.failure().equals(effect.failure()) || !first.result().equals(effect.result())) {
      notDeterministic(
          start + show(command) + " gave " + outcome(first) + " and " + outcome(effect));
    } else if (!first.writes().equals(effect.writes())) {
      Bytes key = Stream.concat(first.writes().keySet().stream(), effect.writes().keySet().stream())
          .filter(
              each -> !Objects.equals(first.writes().get(each), effect.writes().get(each)))
          .findFirst()
          .orElseThrow();
      notDeterministic(start + show(command) + " wrote differently under the key " + show(key));
    }
  }

  private void notDeterministic(String evidence) {
    if (found == null) {
      found = new Violation(
          Violation.Property.AGREE,
          "the service is not deterministic: " + evidence
              + ". It may use only its arguments: no field that changes, clock, random source, file, or order of identity hashes");
    }
  }

  private Operation sized(Operation.Kind kind, Bytes payload) {
    if (payload.size() > Limits.PAYLOAD_BYTES) {
      throw new IllegalArgumentException(
          Limits.excess("a generated call", payload.size(), Limits.PAYLOAD_BYTES));
    }
    largestCall = Math.max(largestCall, payload.size());
    return new Operation(kind, payload);
  }

  private static Bytes draw(
      List<Function<RandomGenerator, Bytes>> generators, Scheduler scheduler) {
    return scheduler.pick(generators).apply(scheduler.random().split());
  }

  private static String outcome(Effect effect) {
    return effect.failure().isEmpty() ? show(effect.result()) : effect.failure();
  }

  private static String show(@Nullable Bytes bytes) {
    if (bytes == null) {
      return "null";
    }
    return bytes.size() > SHOWN_BYTES ? bytes.slice(0, SHOWN_BYTES) + "..." : bytes.toString();
  }
}
