// Package logistic is logistic regression on a handful of inputs, which turns other models' scores into calibrated chances.
package logistic

import "math"

// Sigmoid turns log-odds into a chance.
func Sigmoid(z float32) float32 { return float32(1 / (1 + math.Exp(-float64(z)))) }

// Sigmoids does so in place and quickly, to within 1e-5.
func Sigmoids(z []float32) {
	for i, logit := range z {
		at := (min(tableReach, max(-tableReach, logit)) + tableReach) * tableSteps
		below := min(uint(at), uint(len(table)-2))
		z[i] = table[below] + (at-float32(below))*(table[below+1]-table[below])
	}
}

// The table has the sigmoid from -tableReach to tableReach, at so many steps to a unit.
const tableReach, tableSteps = 16, 64

var table = func() (values [2*tableReach*tableSteps + 1]float32) {
	for i := range values {
		values[i] = Sigmoid(float32(i)/tableSteps - tableReach)
	}
	return values
}()

// Logit turns a chance into log-odds. It takes none for certain.
func Logit(chance float32) float32 {
	const doubt = 1e-6
	p := min(1-doubt, max(doubt, float64(chance)))
	return float32(math.Log(p / (1 - p)))
}

// Loss is the cross-entropy of log-odds for a target from 0 to 1.
func Loss(z, target float32) float64 {
	x := float64(z)
	return max(x, 0) + math.Log1p(math.Exp(-math.Abs(x))) - float64(target)*x
}

// A Case is one yes or no to learn from.
type Case struct {
	Inputs []float32
	Offset float32 // log-odds that are added as they are
	Target float32 // 1 for yes
	Weight float32
}

// Logit returns the log-odds that some weights give a case.
func (c *Case) Logit(weights []float32) float32 {
	z := c.Offset
	for i, x := range c.Inputs {
		z += weights[i] * x
	}
	return z
}

// A Prior is a Gaussian belief about one weight.
type Prior struct {
	Mean float32
	Pull float32 // the inverse of its variance, above 0
}

// Fit returns the likeliest weights, by Newton's method.
func Fit(cases []Case, priors []Prior) []float32 {
	const (
		mostSteps = 30
		longest   = 1.0 // of a step, since a longer one can overshoot where the loss is flat
		settled   = 0.01
	)
	weights := make([]float32, len(priors))
	for i, prior := range priors {
		weights[i] = prior.Mean
	}
	for range mostSteps {
		step := solve(derivatives(cases, priors, weights))
		var length float64
		for _, d := range step {
			length = max(length, math.Abs(d))
		}
		for i, d := range step {
			weights[i] -= float32(d / max(1, length/longest))
		}
		if length < settled {
			break
		}
	}
	return weights
}

// derivatives returns the Hessian and the gradient of the loss.
func derivatives(cases []Case, priors []Prior, weights []float32) (hessian [][]float64, gradient []float64) {
	for i, prior := range priors {
		hessian = append(hessian, make([]float64, len(priors)))
		hessian[i][i] = float64(prior.Pull)
		gradient = append(gradient, float64(prior.Pull*(weights[i]-prior.Mean)))
	}
	for n := range cases {
		c := &cases[n]
		chance := Sigmoid(c.Logit(weights))
		slope := c.Weight * (chance - c.Target)
		curve := c.Weight * chance * (1 - chance)
		for i, x := range c.Inputs {
			gradient[i] += float64(slope * x)
			for j, other := range c.Inputs {
				hessian[i][j] += float64(curve * x * other)
			}
		}
	}
	return hessian, gradient
}

// solve returns x for matrix·x = target, by Gauss-Jordan elimination in place. The matrix is positive definite.
func solve(matrix [][]float64, target []float64) []float64 {
	for pivot, pivotRow := range matrix {
		for i, row := range matrix {
			if i == pivot {
				continue
			}
			factor := row[pivot] / pivotRow[pivot]
			for j := range row {
				row[j] -= factor * pivotRow[j]
			}
			target[i] -= factor * target[pivot]
		}
	}
	for i := range target {
		target[i] /= matrix[i][i]
	}
	return target
}
