package dev.tagma.internal.cli;

import dev.tagma.Caller;
import dev.tagma.client.TagmaException;
import dev.tagma.internal.admin.ApprovalPendingException;
import dev.tagma.internal.archive.owner.TooFewProvidersException;
import dev.tagma.internal.cli.admin.AdminCommands;
import dev.tagma.internal.cli.archive.ArchiveCommands;
import dev.tagma.internal.cli.backup.BackupCommand;
import dev.tagma.internal.cli.backup.RestoreCommand;
import dev.tagma.internal.cli.bench.BenchCommand;
import dev.tagma.internal.cli.blocks.BlocksCommands;
import dev.tagma.internal.cli.cluster.AnchorCommand;
import dev.tagma.internal.cli.cluster.DemoCommand;
import dev.tagma.internal.cli.cluster.DownCommand;
import dev.tagma.internal.cli.cluster.EnrolCommand;
import dev.tagma.internal.cli.cluster.InitCommand;
import dev.tagma.internal.cli.cluster.KeygenCommand;
import dev.tagma.internal.cli.cluster.ReplicaCommand;
import dev.tagma.internal.cli.cluster.UpCommand;
import dev.tagma.internal.cli.cluster.UsigCommand;
import dev.tagma.internal.cli.gateway.GatewayCommands;
import dev.tagma.internal.cli.host.JoinCommand;
import dev.tagma.internal.cli.host.PrepareCommand;
import dev.tagma.internal.cli.host.StageJarCommand;
import dev.tagma.internal.cli.host.StepCommand;
import dev.tagma.internal.cli.host.SwitchCounterCommand;
import dev.tagma.internal.cli.kv.KvCommands;
import dev.tagma.internal.cli.output.ExitStatus;
import dev.tagma.internal.cli.sim.SimCommand;
import dev.tagma.internal.cli.status.StatusCommand;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.failure.FailureKind;
import dev.tagma.internal.log.Durability;
import dev.tagma.internal.text.Text;
import dev.tagma.internal.yaml.EnumNames;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.List;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ExecutionException;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.UnmatchedArgumentException;

/**
 * The entry point of the {@code tagma} command. It exits with 0 on success, 1 on failure, and 2 on
 * wrong usage or a bad configuration. A command exits with 3 if it has recorded a proposal, as does
 * {@code archive snapshot} if it left files out. {@code replica} exits with 75 if it must be
 * restarted.
 */
@Command(
    name = "tagma",
    description = "Keeps a Java service correct while replicas crash or lie.",
    mixinStandardHelpOptions = true,
    scope = CommandLine.ScopeType.INHERIT,
    versionProvider = Main.Version.class)
public final class Main {

  private static final List<Class<?>> COMMANDS = List.of(
      DemoCommand.class,
      InitCommand.class,
      UpCommand.class,
      DownCommand.class,
      ReplicaCommand.class,
      AnchorCommand.class,
      PrepareCommand.class,
      JoinCommand.class,
      SwitchCounterCommand.class,
      StageJarCommand.class,
      StepCommand.class,
      KeygenCommand.class,
      EnrolCommand.class,
      UsigCommand.class,
      StatusCommand.class,
      AdminCommands.class,
      BackupCommand.class,
      RestoreCommand.class,
      KvCommands.class,
      GatewayCommands.class,
      BlocksCommands.class,
      ArchiveCommands.class,
      BenchCommand.class,
      SimCommand.class,
      CompletionCommand.class,
      CommandLine.HelpCommand.class);

  private Main() {}

  public static void main(String[] arguments) {
    for (String argument : arguments) {
      // The JVM puts U+FFFD in place of any bytes of an argument that it cannot decode, so the
      // original argument is lost.
      if (argument.contains("\uFFFD")) {
        System.err.printf(
            "tagma: '%s' is not text in this locale's encoding, %s. Set LC_CTYPE to the encoding that it has%n",
            Text.printable(argument), System.getProperty("native.encoding"));
        System.exit(ExitStatus.USAGE_ERROR);
      }
    }
    DnsCache.shorten();
    CommandLine line = buildCommandLine(arguments.length == 0 ? "" : arguments[0])
        // Keys and values can be any text, so "@file" must not be replaced by the content of a
        // file, just as "-1" is not taken for an option.
        .setExpandAtFiles(false)
        .registerConverter(ProtocolKind.class, enumConverter(ProtocolKind.class))
        .registerConverter(UsigBackend.class, enumConverter(UsigBackend.class))
        .registerConverter(UsigForm.class, enumConverter(UsigForm.class))
        .registerConverter(Caller.Role.class, enumConverter(Caller.Role.class))
        .registerConverter(Durability.class, enumConverter(Durability.class))
        .setParameterExceptionHandler((error, unused) -> reportUsageError(error))
        .setExecutionExceptionHandler((error, unused, parsed) -> reportFailure(error));
    int status = line.execute(arguments);
    if (System.out.checkError() && status == 0) {
      System.err.println("tagma: the output could not be written");
      status = ExitStatus.FAILED;
    }
    System.exit(status);
  }

  /**
   * Builds the command line. If the first argument names a subcommand, only that one is registered,
   * because picocli's set-up of each subcommand delays the start.
   */
  static CommandLine buildCommandLine(String firstArgument) {
    List<Class<?>> named = COMMANDS.stream()
        .filter(type -> !firstArgument.equals("help")
            && type.getAnnotation(Command.class).name().equals(firstArgument))
        .toList();
    CommandLine line = new CommandLine(new Main());
    (named.isEmpty() ? COMMANDS : named).forEach(line::addSubcommand);
    return line;
  }

  private static <E extends Enum<E>> CommandLine.ITypeConverter<E> enumConverter(Class<E> type) {
    return typed -> {
      try {
        return EnumNames.choose(type, typed);
      } catch (ConfigException e) {
        throw new CommandLine.TypeConversionException(e.getMessage());
      }
    };
  }

  private static int reportUsageError(ParameterException error) {
    CommandLine command = error.getCommandLine();
    command.getErr().println("tagma: " + error.getMessage());
    if (!UnmatchedArgumentException.printSuggestions(error, command.getErr())) {
      command.usage(command.getErr());
    }
    return ExitStatus.USAGE_ERROR;
  }

  /**
   * Prints an exception, and returns the exit status for it. An expected kind of failure gets one
   * line, and any other gets a stack trace.
   */
  private static int reportFailure(Throwable error) {
    if ((error instanceof CompletionException || error instanceof ExecutionException)
        && error.getCause() != null) {
      return reportFailure(error.getCause());
    }
    if (error instanceof ApprovalPendingException) {
      System.out.println(error.getMessage());
      return ExitStatus.APPROVAL_PENDING;
    }
    if (error instanceof TooFewProvidersException) {
      System.err.println("tagma: " + error.getMessage());
    } else if (error instanceof IOException || error instanceof UncheckedIOException) {
      System.err.println("tagma: " + Text.reason(error));
    } else if (error instanceof TagmaException || FailureKind.of(error) != FailureKind.UNEXPECTED) {
      System.err.println("tagma: " + error.getMessage());
    } else {
      error.printStackTrace(System.err);
    }

    return error instanceof ConfigException ? ExitStatus.USAGE_ERROR : ExitStatus.FAILED;
  }

  /** Supplies the text of {@code --version}, from the jar's manifest. */
  static final class Version implements CommandLine.IVersionProvider {
    @Override
    public String[] getVersion() {
      return new String[] {"tagma " + Main.class.getPackage().getImplementationVersion()};
    }
  }
}
