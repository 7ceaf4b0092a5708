package dev.tagma.internal.sim.workload;

import dev.tagma.Bytes;
import dev.tagma.Service;
import dev.tagma.State;
import dev.tagma.Transaction;
import dev.tagma.internal.cluster.CallBudget;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.execution.machine.ServiceRunner;
import dev.tagma.internal.message.Operation;
import dev.tagma.internal.meter.Meter;
import dev.tagma.internal.sim.cluster.SimClient;
import dev.tagma.internal.sim.engine.Scheduler;
import dev.tagma.internal.sim.engine.ViolationError;
import dev.tagma.internal.sim.keys.SimKeys;
import dev.tagma.internal.text.Text;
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

/**
 * The workload that tests a user's service for determinism. It compares all executions of each
 * command with each other, repeats each query on a new instance of the service, and checks the
 * user's invariants.
 */
public final class ServiceWorkload implements Workload {
  private static final int SHOWN_BYTES = 60;

  /**
   * A user's service, the generators of its commands and queries, and the invariants of its state.
   */
  public record ServiceUnderTest(
      Supplier<Service> services,
      List<Function<RandomGenerator, Bytes>> commands,
      List<Function<RandomGenerator, Bytes>> queries,
      List<Consumer<State>> invariants) {}

  /**
   * What one execution of a command did.
   *
   * @param failure the class name of the exception that it threw, or an empty string if it
   *     succeeded. A failed execution has an empty result and no writes
   */
  private record Effect(String failure, Bytes result, Map<Bytes, Optional<Bytes>> writes) {}

  private final ServiceUnderTest underTest;
  private final Set<Long> executed = new HashSet<>();

  /**
   * The effect of the first execution of each command. The key is the first random number that the
   * execution draws. That number depends on the command and on the whole history before it, so only
   * executions that must be equal share a key.
   */
  private final Map<Long, Effect> effects = new HashMap<>();

  private long issued;
  private long largestCall;
  private boolean hasSucceeded;
  private String lastFailure = "none ran";

  /**
   * The first violation that was found while the service ran. {@link #verify} throws it later,
   * because a replica would turn an exception of the service into a reply.
   */
  private @Nullable ViolationError violationInService;

  public ServiceWorkload(ServiceUnderTest underTest) {
    this.underTest = underTest;
  }

  @Override
  public Service service(boolean correct) {
    Service real = underTest.services().get();
    return new Service() {
      @Override
      public Bytes execute(Bytes numbered, Transaction tx) {
        Decoder in = new Decoder(numbered.toByteArray());
        long id = in.number();
        Bytes command = in.raw(in.remaining());
        long executionKey = tx.random().nextLong();
        if (!correct) {
          return real.execute(command, tx);
        }
        executed.add(id);
        return executeAndCompare(real, executionKey, command, new RecordingTransaction(tx));
      }

      @Override
      public Bytes query(Bytes query, State state) {
        Bytes answer = real.query(query, state);
        Bytes again = correct ? queryNewInstance(query, state) : answer;
        if (!Objects.equals(answer, again) && !ServiceRunner.hasNoResult(state)) {
          reportNondeterminism("the query " + abbreviate(query) + " gave " + abbreviate(answer)
              + ", and from a new instance on the same state " + abbreviate(again));
        }
        return answer;
      }
    };
  }

  /**
   * Returns an admin and a read-write client, because a service may accept some commands from only
   * one of those roles.
   */
  @Override
  public List<ClientId> requiredClients() {
    return List.of(SimKeys.ADMIN, SimKeys.WRITERS.get(0));
  }

  /** Returns how the last command failed if no command has succeeded, and otherwise empty. */
  public Optional<String> failureIfNoneSucceeded() {
    return hasSucceeded ? Optional.empty() : Optional.of(lastFailure);
  }

  @Override
  public void call(SimClient client, Scheduler scheduler) {
    if (scheduler.chance(0.3)) {
      callQuery(client, scheduler);
    } else {
      client.call(newCommand(scheduler), outcome -> verify());
    }
  }

  @Override
  public void callQuery(SimClient client, Scheduler scheduler) {
    if (!underTest.queries().isEmpty()) {
      client.call(
          toOperation(Operation.Kind.QUERY, generate(underTest.queries(), scheduler)),
          outcome -> verify());
    }
  }

  @Override
  public List<SimClient.SimCall> lastCalls(SimClient client, Scheduler scheduler) {
    return List.of(client.call(newCommand(scheduler), outcome -> verify()));
  }

  @Override
  public Operation newCommand(Scheduler scheduler) {
    return toOperation(
        Operation.Kind.COMMAND,
        new Encoder()
            .number(issued++)
            .raw(generate(underTest.commands(), scheduler))
            .toBytes());
  }

  @Override
  public void verify() {
    if (violationInService != null) {
      throw violationInService;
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

  /**
   * Repeats a query on a new instance of the service. It uses a separate meter, so that the call's
   * budget is not charged twice.
   */
  private Bytes queryNewInstance(Bytes query, State state) {
    return new Meter(CallBudget.DEFAULT).run(() -> underTest.services().get().query(query, state));
  }

  private Bytes executeAndCompare(
      Service real, long executionKey, Bytes command, RecordingTransaction tx) {
    Bytes result;
    try {
      result = real.execute(command, tx);
    } catch (RuntimeException | AssertionError e) {
      if (tx.canHaveResult()) {
        compare(executionKey, command, new Effect(e.getClass().getName(), Bytes.EMPTY, Map.of()));
        lastFailure = abbreviate(command) + " threw " + e;
      }
      throw e;
    } catch (Error e) {
      lastFailure = abbreviate(command) + " failed: " + Text.reason(e);
      throw e;
    }
    if (tx.canHaveResult()) {
      compare(
          executionKey,
          command,
          new Effect("", Objects.requireNonNullElse(result, Bytes.EMPTY), tx.writes()));
      checkInvariants(command, tx);
      hasSucceeded = true;
    }
    return result;
  }

  private void checkInvariants(Bytes command, RecordingTransaction tx) {
    try {
      underTest.invariants().forEach(check -> check.accept(tx));
    } catch (RuntimeException | AssertionError e) {
      if (tx.canHaveResult() && violationInService == null) {
        violationInService = new ViolationError(
            ViolationError.Property.VALID,
            "an invariant fails after the command " + abbreviate(command) + ": " + e.getMessage());
        violationInService.initCause(e);
      }
    }
  }

  private void compare(long executionKey, Bytes command, Effect effect) {
    Effect first = effects.computeIfAbsent(executionKey, unused -> effect);
    String start = "two executions of the command ";
    if (!first.failure().equals(effect.failure()) || !first.result().equals(effect.result())) {
      reportNondeterminism(
          start + abbreviate(command) + " gave " + outcome(first) + " and " + outcome(effect));
    } else if (!first.writes().equals(effect.writes())) {
      Bytes key = Stream.concat(first.writes().keySet().stream(), effect.writes().keySet().stream())
          .filter(
              each -> !Objects.equals(first.writes().get(each), effect.writes().get(each)))
          .findFirst()
          .orElseThrow();
      reportNondeterminism(
          start + abbreviate(command) + " wrote differently under the key " + abbreviate(key));
    }
  }

  private void reportNondeterminism(String evidence) {
    if (violationInService == null) {
      violationInService = new ViolationError(
          ViolationError.Property.AGREE,
          "the service is not deterministic: " + evidence
              + ". It may use only its arguments: no field that changes, clock, random source, file, or order of identity hashes");
    }
  }

  /**
   * Returns an operation with a generated payload, after checking and recording the payload's size.
   */
  private Operation toOperation(Operation.Kind kind, Bytes payload) {
    if (payload.size() > Limits.PAYLOAD_BYTES) {
      throw new IllegalArgumentException(
          Limits.overLimitMessage("a generated call", payload.size(), Limits.PAYLOAD_BYTES));
    }
    largestCall = Math.max(largestCall, payload.size());
    return new Operation(kind, payload);
  }

  private static Bytes generate(
      List<Function<RandomGenerator, Bytes>> generators, Scheduler scheduler) {
    return scheduler.pick(generators).apply(scheduler.random().split());
  }

  private static String outcome(Effect effect) {
    return effect.failure().isEmpty() ? abbreviate(effect.result()) : effect.failure();
  }

  private static String abbreviate(@Nullable Bytes bytes) {
    if (bytes == null) {
      return "null";
    }
    return bytes.size() > SHOWN_BYTES ? bytes.slice(0, SHOWN_BYTES) + "..." : bytes.toString();
  }
}
