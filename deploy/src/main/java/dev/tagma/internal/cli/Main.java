package dev.tagma.internal.cli;

import dev.tagma.Caller;
import dev.tagma.client.TagmaException;
import dev.tagma.internal.archive.owner.Shortfall;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.log.Durability;
import dev.tagma.internal.usig.daemon.Refusal;
import dev.tagma.internal.util.Halt;
import dev.tagma.internal.util.Text;
import dev.tagma.internal.yaml.ConfigException;
import dev.tagma.internal.yaml.Spelling;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.List;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ExecutionException;
import java.util.function.Function;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.UnmatchedArgumentException;

/**
 * The {@code tagma} command. It exits with 0 when done, 1 on failure, and 2 on wrong use or bad
 * configuration.
 */
@Command(
    name = "tagma",
    description = "Keeps a Java service correct while replicas crash or lie.",
    mixinStandardHelpOptions = true,
    scope = CommandLine.ScopeType.INHERIT,
    versionProvider = Main.Version.class)
public final class Main {
  static final int FAILED = 1;
  static final int WRONG_USE = 2;

  /** Of a replica that has stopped to recover, and is to be started again. */
  static final int RESTART = 75;

  private static final List<Class<?>> COMMANDS = List.of(
      DemoCommand.class,
      InitCommand.class,
      UpCommand.class,
      DownCommand.class,
      ReplicaCommand.class,
      AnchorCommand.class,
      KeygenCommand.class,
      EnrolCommand.class,
      UsigCommand.class,
      StatusCommand.class,
      AdminCommand.class,
      BackupCommand.class,
      RestoreCommand.class,
      KvCommand.class,
      GatewayCommand.class,
      BlocksCommand.class,
      ArchiveCommand.class,
      BenchCommand.class,
      SimCommand.class,
      CompletionCommand.class,
      CommandLine.HelpCommand.class);

  private Main() {}

  public static void main(String[] arguments) {
    for (String argument : arguments) {
      // The JVM has put this character in place of any bytes that it could not decode.
      if (argument.contains("\uFFFD")) {
        System.err.printf(
            "tagma: '%s' is not text in this locale's encoding, %s. Set LC_CTYPE to the encoding that it has%n",
            Text.printable(argument), System.getProperty("native.encoding"));
        System.exit(WRONG_USE);
      }
    }
    NameCache.shorten();
    CommandLine line = withCommands(arguments.length == 0 ? "" : arguments[0])
        // Keys and values are users' text: "@file" names no file, and "-1" is no option.
        .setExpandAtFiles(false)
        .registerConverter(ProtocolKind.class, choice(ProtocolKind.class))
        .registerConverter(UsigBackend.class, choice(UsigBackend.class))
        .registerConverter(UsigForm.class, choice(UsigForm.class))
        .registerConverter(Caller.Role.class, choice(Caller.Role.class))
        .registerConverter(Durability.class, choice(Durability.class))
        .setParameterExceptionHandler((error, unused) -> wrongUse(error))
        .setExecutionExceptionHandler((error, unused, parsed) -> failed(error));
    int status = line.execute(arguments);
    if (System.out.checkError() && status == 0) {
      System.err.println("tagma: the output could not be written");
      status = FAILED;
    }
    System.exit(status);
  }

  /** Sets up only the command that is asked for, if that is clear, since each delays the start. */
  static CommandLine withCommands(String first) {
    List<Class<?>> named = COMMANDS.stream()
        .filter(type ->
            !first.equals("help") && type.getAnnotation(Command.class).name().equals(first))
        .toList();
    CommandLine line = new CommandLine(new Main());
    (named.isEmpty() ? COMMANDS : named).forEach(line::addSubcommand);
    return line;
  }

  /** Refuses a number outside its range. */
  static int inRange(String option, int value, int min, int max) {
    if (value < min || value > max) {
      throw new ConfigException(option + " must be from " + min + " to " + max + ", not " + value);
    }
    return value;
  }

  /** Reads an option's value, and names the option if that is refused. */
  static <T> T parse(String option, String typed, Function<String, T> parser) {
    try {
      return parser.apply(typed);
    } catch (ConfigException e) {
      throw new ConfigException(option + ": " + e.getMessage(), e);
    }
  }

  private static <E extends Enum<E>> CommandLine.ITypeConverter<E> choice(Class<E> type) {
    return typed -> {
      try {
        return Spelling.choose(type, typed);
      } catch (ConfigException e) {
        throw new CommandLine.TypeConversionException(e.getMessage());
      }
    };
  }

  private static int wrongUse(ParameterException error) {
    CommandLine command = error.getCommandLine();
    command.getErr().println("tagma: " + error.getMessage());
    if (!UnmatchedArgumentException.printSuggestions(error, command.getErr())) {
      command.usage(command.getErr());
    }
    return WRONG_USE;
  }

  private static int failed(Throwable error) {
    if ((error instanceof CompletionException || error instanceof ExecutionException)
        && error.getCause() != null) {
      return failed(error.getCause());
    }
    if (error instanceof Shortfall) {
      System.err.println("tagma: " + error.getMessage());
    } else if (error instanceof IOException || error instanceof UncheckedIOException) {
      System.err.println("tagma: " + Text.reason(error));
    } else if (error instanceof IllegalArgumentException
        || error instanceof Halt
        || error instanceof Refusal
        || error instanceof TagmaException) {
      System.err.println("tagma: " + error.getMessage());
    } else {
      error.printStackTrace(System.err);
    }
    return error instanceof IllegalArgumentException ? WRONG_USE : FAILED;
  }

  static final class Version implements CommandLine.IVersionProvider {
    @Override
    public String[] getVersion() {
      return new String[] {"tagma " + Main.class.getPackage().getImplementationVersion()};
    }
  }

  static void warn(String warning) {
    System.err.println("tagma: warning: " + warning);
  }
}
