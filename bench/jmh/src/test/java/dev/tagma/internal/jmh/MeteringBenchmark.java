package dev.tagma.internal.jmh;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tagma.Bytes;
import dev.tagma.Service;
import dev.tagma.State;
import dev.tagma.Transaction;
import dev.tagma.client.TagmaClient;
import dev.tagma.internal.cluster.CallBudget;
import dev.tagma.internal.folder.Folders;
import dev.tagma.internal.loader.MeteredCopies;
import dev.tagma.internal.meter.Meter;
import dev.tagma.internal.testing.MapTransaction;
import dev.tagma.replica.LocalCluster;
import java.io.IOException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import javax.tools.ToolProvider;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.BenchmarkMode;
import org.openjdk.jmh.annotations.Measurement;
import org.openjdk.jmh.annotations.Mode;
import org.openjdk.jmh.annotations.OutputTimeUnit;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.TearDown;
import org.openjdk.jmh.annotations.Warmup;

/**
 * A benchmark of the cost of metering for the tutorial's ledger service, both in a single call and
 * on three replicas in this JVM.
 */
public class MeteringBenchmark extends BenchmarkDefaults {
  private static final int ACCOUNTS = 1_000;
  private static final int OUTSTANDING_CALLS = 4_096;
  private static final List<Bytes> TRANSFERS = IntStream.range(0, ACCOUNTS)
      .mapToObj(i -> Bytes.utf8("transfer user" + i + " user" + (i + 1) % ACCOUNTS + " 1"))
      .toList();

  /**
   * A wrapper that keeps {@link LocalCluster} from metering a service. The cluster makes no metered
   * copy of a service that takes another service in its constructor and holds it in a field.
   */
  private record Unmetered(Service service) implements Service {
    @Override
    public Bytes execute(Bytes command, Transaction tx) {
      return service.execute(command, tx);
    }

    @Override
    public Bytes query(Bytes query, State state) {
      return service.query(query, state);
    }
  }

  @Param({"false", "true"})
  public boolean metered;

  private final MapTransaction state = new MapTransaction();
  private Path folder;
  private Service ledger;
  /** The service that {@link #oneCall} calls: the ledger, or its metered copy. */
  private Service measuredService;

  private int next;

  /** A running local cluster of the ledger service, in which every account has a balance. */
  @org.openjdk.jmh.annotations.State(Scope.Benchmark)
  public static class Replicas {
    private final Deque<CompletableFuture<Bytes>> outstanding = new ArrayDeque<>();
    private LocalCluster cluster;
    private TagmaClient client;

    @Setup
    public void start(MeteringBenchmark benchmark) {
      Path path = benchmark.folder.resolve("cluster");
      cluster = LocalCluster.start(
          path, () -> benchmark.metered ? benchmark.ledger : new Unmetered(benchmark.ledger));
      client = TagmaClient.connect(path.resolve("admin"));
      IntStream.range(0, ACCOUNTS)
          .mapToObj(i -> client.submit(Bytes.utf8("deposit user" + i + " 1000")))
          .toList()
          .forEach(CompletableFuture::join);
    }

    @TearDown
    public void stop(MeteringBenchmark benchmark) {
      client.close();
      cluster.close();
    }
  }

  @Setup
  public void compileLedger() throws IOException, ReflectiveOperationException {
    folder = Files.createTempDirectory("tagma-");
    String tutorial = Files.readString(
        Path.of(System.getProperty("tagma.home"), "docs/start/tutorial.md"), UTF_8);
    int start = tutorial.indexOf("```java") + "```java".length();
    Path source = Files.writeString(
        folder.resolve("Ledger.java"), tutorial.substring(start, tutorial.indexOf("```", start)));
    ToolProvider.getSystemJavaCompiler().run(null, null, null, "-proc:none", source.toString());
    ledger = new URLClassLoader(new URL[] {folder.toUri().toURL()})
        .loadClass("Ledger")
        .asSubclass(Service.class)
        .getConstructor()
        .newInstance();
    Service copy = MeteredCopies.of(ledger);
    if (copy.equals(ledger)) {
      throw new IllegalStateException("the tutorial's ledger would run unmetered");
    }
    measuredService = metered ? copy : ledger;
    for (int i = 0; i < ACCOUNTS; i++) {
      state.put(Bytes.utf8("account/user" + i), Bytes.utf8("1000"));
    }
  }

  @TearDown
  public void deleteFolder() throws IOException {
    Folders.delete(folder);
  }

  @Benchmark
  public Bytes oneCall() {
    Bytes transfer = nextTransfer();
    return state.run(() -> metered
        ? new Meter(CallBudget.DEFAULT).run(() -> measuredService.execute(transfer, state))
        : measuredService.execute(transfer, state));
  }

  @Benchmark
  @BenchmarkMode(Mode.Throughput)
  @OutputTimeUnit(TimeUnit.SECONDS)
  @Warmup(iterations = 2, time = 10)
  @Measurement(iterations = 3, time = 5)
  public Bytes onACluster(Replicas replicas) {
    while (replicas.outstanding.size() < OUTSTANDING_CALLS) {
      replicas.outstanding.add(replicas.client.submit(nextTransfer()));
    }
    return replicas.outstanding.remove().join();
  }

  private Bytes nextTransfer() {
    next = (next + 1) % ACCOUNTS;
    return TRANSFERS.get(next);
  }
}
