"""Softmax regression by full-batch descent, the learner of Wang and Mao's Gaussian figures."""

from fcmi.errors import FcmiError
from fcmi.records import Count, Positive, Record
from fcmi.training.kinds.base import Cost, LearnerSettings, Machine, Problem
from fcmi.training.task import Learner


class Descent(Record):
    lr: Positive = 0.01
    steps: Count = 500
    stop_at: Positive = 0.99


class LinearSettings(LearnerSettings):
    key = "linear"
    revision = 1
    predicts_likeliest = has_logits = True

    linear: Descent

    def build(self, machine: Machine) -> Learner:
        from fcmi.training.linear import LinearSoftmax

        return LinearSoftmax(self.linear.lr, self.linear.steps, self.linear.stop_at)

    def check(self, problem: Problem) -> None:
        super().check(problem)
        if problem.output.is_real:
            raise FcmiError("`linear` predicts classes, but the loss needs real targets")

    def cost(self, problem: Problem, n: int, gpu: bool) -> Cost:
        return Cost(6e-9 * n * self.linear.steps * problem.classes)
