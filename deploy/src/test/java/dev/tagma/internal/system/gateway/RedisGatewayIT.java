package dev.tagma.internal.system.gateway;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.Bytes;
import dev.tagma.internal.cli.output.ExitStatus;
import dev.tagma.internal.gateway.AccessPolicy;
import dev.tagma.internal.gateway.GatewayListener;
import dev.tagma.internal.redis.RedisGateway;
import dev.tagma.internal.system.fixture.GatewayProcess;
import dev.tagma.internal.system.fixture.RespClient;
import dev.tagma.internal.system.fixture.RespClient.RespReply;
import dev.tagma.internal.system.fixture.Shell;
import dev.tagma.internal.system.fixture.ShellTestBase;
import dev.tagma.kv.KvClient;
import java.io.IOException;
import java.net.InetAddress;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.MethodOrderer;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestMethodOrder;
import org.junit.jupiter.api.io.TempDir;
import redis.clients.jedis.AbstractPipeline;
import redis.clients.jedis.AbstractTransaction;
import redis.clients.jedis.DefaultJedisClientConfig;
import redis.clients.jedis.Jedis;
import redis.clients.jedis.RedisClient;
import redis.clients.jedis.Response;
import redis.clients.jedis.exceptions.JedisDataException;
import redis.clients.jedis.params.SetParams;

/**
 * Tests the Redis gateway with real gateway and replica processes, and unmodified Redis clients.
 *
 * <p>The tests share one cluster to save time, so their order matters. The first test needs an
 * empty store, and the last tests pause or kill replicas.
 */
@TestMethodOrder(MethodOrderer.OrderAnnotation.class)
@Tag("long")
class RedisGatewayIT {
  private static final int FIRST = 0;
  /** The order of the tests that pause or kill replicas, which run after all other tests. */
  private static final int LATE = Order.DEFAULT + 1;

  private static final String WRITER_FOLDER = "c/admin";
  private static final String READ_ONLY_FOLDER = "c/client";

  @TempDir
  static Path folder;

  private static Shell shell;
  private static GatewayProcess gateway;

  @BeforeAll
  static void start() throws IOException {
    shell = new Shell(folder);
    shell.init("c");
    ShellTestBase.makeClientsReadOnly(folder.resolve("c"));
    shell.tagma("up", "c").ok();
    gateway = GatewayProcess.redis(shell, WRITER_FOLDER);
  }

  @AfterAll
  static void stop() {
    try (Shell closing = shell;
        GatewayProcess process = gateway) {
      shell.killReplicas();
    }
  }

  @Test
  @Order(FIRST)
  void repliesAndErrorsMatchARealRedisServer() throws IOException {
    try (ReferenceRedisServer redis = new ReferenceRedisServer(shell, folder)) {
      for (int seed = 0; seed < 2 * ShellTestBase.CHAOS_ROUNDS; seed++) {
        redis.assertSameReplies(gateway, seed, 2_500);
      }
    }
  }

  @Test
  void redisCliSharesKeysAndExpiryWithKvClient() {
    shell.requireTool("redis-cli", "redis-tools");
    try (KvClient kv = KvClient.connect(folder.resolve(WRITER_FOLDER))) {
      kv.put(Bytes.utf8("cli:n"), Bytes.utf8("41"), Duration.ofHours(1)).join();
      assertThat(runRedisTool("redis-cli", "incr", "cli:n")).isEqualTo("42\n");
      assertThat(Long.parseLong(runRedisTool("redis-cli", "ttl", "cli:n").strip()))
          .isBetween(3_400L, 3_600L);
      assertThat(runRedisTool("redis-cli", "-3", "--scan", "--pattern", "cli:*"))
          .isEqualTo("cli:n\n");
      assertThat(kv.get(Bytes.utf8("cli:n")).join()).contains(Bytes.utf8("42"));
      assertThat(runRedisTool("redis-cli", "pexpire", "cli:n", "1")).isEqualTo("1\n");
      while (kv.get(Bytes.utf8("cli:n")).join().isPresent()) {
        Thread.onSpinWait();
      }
    }
  }

  @Test
  void redisBenchmarkRunsWithoutAWarning() throws IOException {
    shell.requireTool("redis-benchmark", "redis-tools");
    assertThat(runRedisTool(
            "redis-benchmark",
            "-t",
            "ping,set,get,incr,mset",
            "-n",
            "400",
            "-c",
            "10",
            "-P",
            "8",
            "--csv"))
        .contains("PING_INLINE", "PING_MBULK", "SET", "GET", "INCR", "MSET");
    try (RespClient client = gateway.connect()) {
      assertThat(Integer.parseInt(client.call("GET", "counter:__rand_int__").substring(1)))
          .isGreaterThanOrEqualTo(400);
    }
  }

  @Test
  void jedisPipelinesScansAndTransactionsWork() {
    try (RedisClient jedis = RedisClient.builder()
        .hostAndPort(GatewayProcess.HOST, gateway.port())
        .clientConfig(DefaultJedisClientConfig.builder()
            .clientName("test")
            .socketTimeoutMillis(60_000)
            .build())
        .build()) {
      assertThat(jedis.set("jedis:lock", "mine", SetParams.setParams().nx().px(600_000)))
          .isEqualTo("OK");
      assertThat(jedis.set("jedis:lock", "yours", SetParams.setParams().nx())).isNull();
      List<Response<String>> reads = new ArrayList<>();
      try (AbstractPipeline pipeline = jedis.pipelined()) {
        for (int i = 0; i < 200; i++) {
          pipeline.incr("jedis:n");
          reads.add(pipeline.get("jedis:n"));
        }
      }
      assertThat(reads.stream().map(Response::get).toList())
          .isEqualTo(IntStream.rangeClosed(1, 200).mapToObj(Integer::toString).toList());
      try (AbstractTransaction transaction = jedis.multi()) {
        transaction.decrBy("jedis:n", 50);
        transaction.get("jedis:lock");
        assertThat(transaction.exec()).containsExactly(150L, "mine");
      }
      assertThat(jedis.scanIteration(1, "jedis:*").collect(new ArrayList<>()))
          .containsExactly("jedis:lock", "jedis:n");
    }
  }

  @Test
  void aMultiBlockWhoseReplyIsOverTheLimitIsNotExecutedAtAll() throws IOException {
    try (RespClient client = gateway.connect()) {
      assertThat(client.call("SET", "large", "v".repeat(1_500_000))).isEqualTo("+OK");
      List<RespReply> replies = client.pipeline(List.of(
          List.of("MULTI"),
          List.of("DEL", "large"),
          List.of("SET", "large", "w".repeat(1_500_000)),
          List.of("MGET", "large", "large", "large"),
          List.of("EXEC"),
          List.of("GETDEL", "large")));
      assertThat(replies.get(4).text())
          .startsWith("-ERR not executed: the reply is over the limit");
      assertThat(replies.get(5).text().substring(0, 2)).isEqualTo("$v");
    }
  }

  @Test
  void aGatewayWithAReadOnlyClientReadsAndExplainsWhyItCannotWrite() throws IOException {
    withGateway(READ_ONLY_FOLDER, Duration.ofMinutes(1), client -> {
      assertThat(client.call("SET", "reader", "1"))
          .startsWith("-READONLY the gateway's client folder may only read");
      assertThat(client.call("EXISTS", "reader")).isEqualTo(":0");
    });
  }

  @Test
  void aGatewayWhoseKeysTheReplicasDoNotKnowReportsAPossibleRevocation() throws IOException {
    shell.tagma("init", "other", "--protocol", "minbft").ok();
    String ours = Files.readString(folder.resolve("c/cluster.yaml"));
    String theirs = Files.readString(folder.resolve("other/cluster.yaml"));
    // The other cluster's client gets this cluster's replicas, but keeps its own list of clients.
    Files.writeString(
        folder.resolve("other/client/cluster.yaml"),
        ours.substring(0, ours.indexOf("\nclients:"))
            + theirs.substring(theirs.indexOf("\nclients:")));
    // The client's error comes just before the gateway's own timeout. On a busy machine the gateway
    // can be first, and then rightly says that the outcome is unknown, so the command is repeated.
    withGateway("other/client", Duration.ofSeconds(1), client -> {
      String reply;
      do {
        reply = client.call("SET", "unknown-client", "1");
      } while (reply.contains("did not answer within the gateway's --timeout"));
      assertThat(reply).startsWith("-ERR not executed: ").contains("may have been revoked");
    });
  }

  @Test
  void aGatewaySurvivesUnfinishedCommandsThatTotalTwiceItsHeap() throws IOException {
    Shell smallHeapShell = new Shell(folder);
    smallHeapShell.export("TAGMA_OPTS", "-XX:TieredStopAtLevel=1 -Xmx64m");
    List<Socket> senders = new ArrayList<>();
    try (GatewayProcess process = GatewayProcess.redis(smallHeapShell, WRITER_FOLDER);
        RespClient client = process.connect()) {
      for (int i = 0; i < 120; i++) {
        senders.add(new Socket(InetAddress.getLoopbackAddress(), process.port()));
        senders.get(i).getOutputStream().write("*2\r\n$4\r\nECHO\r\n$2000000\r\n".getBytes(UTF_8));
      }
      long refused =
          senders.stream().filter(sender -> !trySend(sender, 1_100_000)).count();
      while (refused == 0) {
        refused = senders.stream().filter(sender -> !trySend(sender, 1)).count();
      }
      assertThat(client.call("EXISTS", "nothing")).isEqualTo(":0");
    } finally {
      for (Socket sender : senders) {
        sender.close();
      }
    }
  }

  @Test
  void aPortThatIsTakenIsAClearError() {
    shell
        .tagma("gateway", "redis", "-c", WRITER_FOLDER, "--port", "" + gateway.port())
        .assertFailed(ExitStatus.FAILED, "cannot listen on 127.0.0.1:" + gateway.port());
  }

  @Test
  @Order(LATE)
  void aWriteThatTimesOutHasAnUnknownOutcomeAndMayStillRun() throws IOException {
    withGateway(WRITER_FOLDER, Duration.ofSeconds(1), client -> {
      while (!client.call("SET", "late", "0").equals("+OK")) {
        Thread.onSpinWait();
      }
      shell.replicaIds().forEach(id -> shell.signal(id, "STOP"));
      try {
        assertThat(client.call("INCR", "late")).startsWith("-OUTCOMEUNKNOWN ");
      } finally {
        shell.replicaIds().forEach(id -> shell.signal(id, "CONT"));
      }
      String value;
      do {
        value = client.call("GET", "late");
      } while (value.startsWith("-ERR not executed"));
      assertThat(value).isEqualTo("$1");
    });
  }

  /**
   * By default, redis-py and go-redis resend a command after 5 s without a reply, which would run a
   * write twice. So a gateway with default options must answer sooner.
   */
  @Test
  @Order(LATE)
  void aStalledWriteIsAnsweredBeforeAClientWouldResendIt() throws IOException {
    try (GatewayProcess plain = GatewayProcess.startWithArguments(
            shell, "Redis", "gateway", "redis", "-c", WRITER_FOLDER);
        RespClient client = plain.connect()) {
      while (!client.call("SET", "once", "0").equals("+OK")) {
        Thread.onSpinWait();
      }
      shell.replicaIds().forEach(id -> shell.signal(id, "STOP"));
      try (Jedis impatient = new Jedis(GatewayProcess.HOST, plain.port(), 5_000)) {
        assertThatThrownBy(() -> impatient.incr("once"))
            .isInstanceOf(JedisDataException.class)
            .hasMessageStartingWith("OUTCOMEUNKNOWN");
      } finally {
        shell.replicaIds().forEach(id -> shell.signal(id, "CONT"));
      }
      String value;
      do {
        value = client.call("GET", "once");
      } while (value.startsWith("-ERR not executed"));
      assertThat(value).isEqualTo("$1");
    }
  }

  @Test
  @Order(LATE + 1)
  void incrementsOnOneConnectionRunExactlyOnceWhileThePrimaryIsKilled() throws IOException {
    int primary =
        ShellTestBase.parseReplicaStatuses(
                shell.tagma("status", "-c", WRITER_FOLDER, "--json").ok())
            .stream()
            .filter(replica -> replica.get("primary").asBoolean())
            .findFirst()
            .orElseThrow()
            .get("id")
            .asInt();
    try (RespClient client = gateway.connect()) {
      CompletableFuture<Void> killed = new CompletableFuture<>();
      for (int count = 1, afterwards = 0; afterwards < 20; count++) {
        if (count == 10) {
          killed = CompletableFuture.runAsync(() -> shell.kill(primary));
        }
        assertThat(
                client.pipeline(List.of(List.of("INCR", "survivor"), List.of("GET", "survivor"))))
            .extracting(RespReply::text)
            .containsExactly(":" + count, "$" + count);
        afterwards += killed.isDone() ? 1 : 0;
      }
      assertThat(shell.isRunning(primary)).isFalse();
    }
  }

  /** The part of a test that uses a connection to a gateway. */
  private interface ClientAction {
    void run(RespClient client) throws IOException;
  }

  /**
   * Starts another gateway in this JVM, with the given client folder and timeout, and runs an
   * action on a connection to it.
   */
  private static void withGateway(String clientFolder, Duration timeout, ClientAction action)
      throws IOException {
    try (GatewayListener other = RedisGateway.start(
            folder.resolve(clientFolder),
            AccessPolicy.ownUserAndRoot(GatewayProcess.loopback(0)),
            timeout);
        RespClient connection = new RespClient(GatewayProcess.loopback(other.port()))) {
      action.run(connection);
    }
  }

  /** Sends so many zero bytes, and returns false if the gateway has closed the connection. */
  private static boolean trySend(Socket socket, int bytes) {
    try {
      socket.getOutputStream().write(new byte[bytes]);
      return true;
    } catch (IOException closed) {
      return false;
    }
  }

  /**
   * Runs a Redis command-line tool against the shared gateway, and returns its output. The tool
   * must succeed without a warning.
   */
  private static String runRedisTool(String name, String... arguments) {
    Shell.CommandResult result = shell.run(Stream.concat(
            Stream.of(name, "-h", GatewayProcess.HOST, "-p", "" + gateway.port()),
            Stream.of(arguments))
        .toArray(String[]::new));
    assertThat(result.err()).isEmpty();
    return result.ok();
  }
}
