package dev.tagma.internal.compare.load;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tagma.internal.bench.CallRun;
import dev.tagma.internal.bench.CallStats;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;

/**
 * The program that makes the calls to one contender. It has a JVM of its own, so that it can use
 * that contender's client library, and so that its CPU time and its compiled code are its own.
 *
 * <p>Its arguments are a {@link LoadSpec} and then the addresses, which the clients share out. It
 * prints {@link #READY} when they are set up. Each line of input, {@code millis N} or {@code calls
 * N}, then makes one run, and is answered by a line with the fields of its {@link CallStats}. The
 * program ends when its input does.
 */
public final class LoadMain {
  public static final String READY = "ready";
  public static final String MILLIS = "millis";
  public static final String CALLS = "calls";

  private LoadMain() {}

  public static void main(String[] arguments) {
    // Client libraries print to standard output too.
    PrintStream answers = System.out;
    System.setOut(System.err);
    // The clients' threads would keep the JVM running after a failure.
    Thread.currentThread().setUncaughtExceptionHandler((thread, failure) -> {
      failure.printStackTrace(System.err);
      System.exit(1);
    });
    try {
      serve(List.of(arguments), answers);
    } catch (Exception e) {
      throw new IllegalStateException("the load failed", e);
    }
    System.exit(0);
  }

  private static void serve(List<String> arguments, PrintStream answers) throws Exception {
    LoadSpec spec = LoadSpec.parse(arguments);
    List<String> addresses = arguments.subList(spec.arguments().size(), arguments.size());
    List<CallRun.Client> clients = new ArrayList<>();
    for (int i = 0; i < spec.clients(); i++) {
      clients.add(connect(spec, i, addresses.get(i % addresses.size())));
    }
    // One call of each client has it connect and open its session, which no run should pay for.
    for (CallRun.Client client : clients) {
      client.call().get();
    }
    answers.println(READY);

    BufferedReader input = new BufferedReader(new InputStreamReader(System.in, UTF_8));
    for (String line = input.readLine(); line != null; line = input.readLine()) {
      long amount = Long.parseLong(line.substring(line.indexOf(' ') + 1));
      CallStats run = line.startsWith(MILLIS)
          ? CallRun.closedLoop(clients, spec.window(), Duration.ofMillis(amount))
          : CallRun.closedLoop(clients, spec.window(), amount);
      answers.println(run.operations() + " " + run.opsPerSecond() + " " + run.p50Micros() + " "
          + run.p99Micros() + " " + run.maxMicros());
    }
  }

  /** Reads the answer to a line of input. */
  public static CallStats parseAnswer(String line) {
    String[] fields = line.split(" ", -1);
    return new CallStats(
        Long.parseLong(fields[0]),
        Double.parseDouble(fields[1]),
        Long.parseLong(fields[2]),
        Long.parseLong(fields[3]),
        Long.parseLong(fields[4]));
  }

  private static CallRun.Client connect(LoadSpec spec, int index, String address) throws Exception {
    return switch (spec.kind()) {
      case TAGMA_EMPTY -> TagmaClients.empty(address);
      case TAGMA_WRITES -> TagmaClients.writes(address, spec.keys());
      case TAGMA_YCSB_A -> TagmaClients.ycsbA(address, spec.keys());
      case TAGMA_QUEUE -> QueueClient.connect(address, "queue-a/", spec.keys());
      case TAGMA_OTHER_QUEUE -> QueueClient.connect(address, "queue-b/", spec.keys());
      case ETCD_WRITES -> EtcdClient.connect(Integer.parseInt(address), spec.keys());
      case BFT_SMART_EMPTY -> BftSmartClients.connect(address, index, spec.window(), 0);
      case BFT_SMART_WRITES ->
        BftSmartClients.connect(
            address, index, spec.window(), Writes.KEY_BYTES + Writes.VALUE_BYTES);
    };
  }
}
