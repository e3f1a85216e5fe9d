// Weka's side of filters.py: the working thread's CPU time, best of the runs that fit in two seconds.
import java.lang.management.ManagementFactory;
import java.util.Arrays;
import java.util.concurrent.Callable;
import weka.attributeSelection.*;
import weka.core.*;
import weka.core.converters.ConverterUtils.DataSource;
import weka.filters.Filter;
import weka.filters.unsupervised.attribute.NumericToNominal;

class Filters {
    static void time(String name, Callable<double[]> job) throws Exception {
        long best = Long.MAX_VALUE;
        double[] answer = null;
        for (long spent = 0; spent < 2e9; ) {
            long start = ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime();
            answer = job.call();
            long took = ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() - start;
            best = Math.min(best, took);
            spent += took;
        }
        System.out.println(name + " " + best / 1e6 + " " + Arrays.toString(answer).replaceAll("[\\[\\],]", ""));
    }

    static <T extends ASEvaluation & AttributeEvaluator> double[] scoreColumns(T evaluator, Instances table) throws Exception {
        evaluator.buildEvaluator(table);
        double[] scores = new double[table.numAttributes() - 1];
        for (int column = 0; column < scores.length; column++) scores[column] = evaluator.evaluateAttribute(column);
        return scores;
    }

    // The arguments are an optional "regression", and the directory of the inputs.
    public static void main(String[] arguments) throws Exception {
        Instances raw = DataSource.read(arguments[arguments.length - 1] + "/raw.csv");
        boolean isRegression = arguments.length > 1;
        NumericToNominal toClasses = new NumericToNominal();
        toClasses.setAttributeIndices("last");
        toClasses.setInputFormat(raw);
        Instances table = isRegression ? raw : Filter.useFilter(raw, toClasses);
        table.setClassIndex(table.numAttributes() - 1);

        if (isRegression) time("relieff", () -> scoreColumns(new ReliefFAttributeEval(), table));
        else time("info-gain", () -> scoreColumns(new InfoGainAttributeEval(), table));
        time("cfs", () -> {
            CfsSubsetEval merit = new CfsSubsetEval();
            merit.buildEvaluator(table);
            return Arrays.stream(merit.postProcess(new BestFirst().search(merit, table))).asDoubleStream().toArray();
        });
    }
}
